#include "gramian/inference/residual_reader.hpp"

#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

// values /= roots, where a root of 0 goes with a value of 0.
void divide_by_roots(const Tile& tile, double* values) {
  const double* const roots = tile.column(0);
  for (int i = 0; i < tile.padded_rows; ++i) values[i] /= roots[i] + (roots[i] == 0);
}

}  // namespace

Tile& TileBuffer::shaped(const Tile& like, int columns) {
  if (std::ssize(storage_) < like.stride * columns) storage_.resize(like.stride * columns);
  tile_ = like;
  tile_.values = storage_.data();
  tile_.low = nullptr;
  tile_.columns = columns;
  return tile_;
}

ResidualReader::ResidualReader(const Frame& frame, const Data& data)
    : frame_(frame),
      reader_(data, data.variables() < 128 ? 0 : 256,
              frame.careful ? Precision::careful : Precision::fast),
      omitted_(data.omitted) {
  if (omitted_.count > 0) split_.emplace(frame.solution.predictor, omitted_);
  reader_.set_shifts((split_ ? split_->rest : frame.solution.predictor).centre.begin());
}

void ResidualReader::take(const Tile& tile, std::int64_t first) {
  first_row_ = first;
  tile_ = &tile;
  design_ = tile;
  design_.columns = 1 + frame_.terms() - omitted_.count;
  whitened_ = nullptr;
  has_leverage_ = false;
}

// The design's columns combined, or else `start` less that, rounded only at the end.
void ResidualReader::combine_carefully(const WideArray& coefficients, const WideIn* start,
                                       double* out) const {
  const int rows = design_.padded_rows;
  double low[TileReader::kMaxRows];
  const WideOut sum{out, low};
  for (int i = 0; i < rows; ++i) sum.set(i, start ? (*start)[i] : Wide{});
  for (int j = 0; j < design_.columns; ++j) {
    add_scaled(sum, start ? -coefficients[j] : coefficients[j], design_.wide_column(j), rows);
  }
  checkpoint(std::int64_t{20} * rows * design_.columns);
}

double* ResidualReader::weighted_residuals(int y) {
  if (frame_.careful) {
    const WideIn target = tile_->wide_column(design_.columns + y);
    combine_carefully(frame_.fitted[y], &target, residuals_);
  } else if (split_) {
    split_->rest.residuals(*tile_, y, residuals_);
    for (int i = 0; i < design_.rows; ++i) {
      residuals_[i] -= design_.column(0)[i] * split_->effect(y, omitted_.which[first_row_ + i]);
    }
  } else {
    frame_.solution.predictor.residuals(*tile_, y, residuals_);
  }
  const double gain = frame_.sigma[y] > 0 ? 1 / frame_.sigma[y] : 0;
  for (int i = 0; i < design_.padded_rows; ++i) residuals_[i] *= gain;
  return residuals_;
}

double* ResidualReader::single_residuals(int y) {
  weighted_residuals(y);
  if (frame_.solution.options.frequency) divide_by_roots(design_, residuals_);
  return residuals_;
}

const Tile& ResidualReader::whitened() {
  if (whitened_) return *whitened_;
  if (split_) throw std::invalid_argument("whitening needs every column");
  const Tile& out = white_.shaped(design_, frame_.width());
  if (frame_.careful) {
    for (int k = 0; k < out.columns; ++k) combine_carefully(frame_.axes[k], nullptr, out.column(k));
  } else {
    combine_kernels().transform(design_, frame_.plain_axes[0], out);
  }
  return *(whitened_ = &out);
}

const double* ResidualReader::leverage() {
  if (has_leverage_) return leverage_;
  kernels_.row_squares(whitened(), leverage_);
  for (int k = 0; k < 2 && frame_.solution.options.frequency; ++k) {
    divide_by_roots(design_, leverage_);
  }
  has_leverage_ = true;
  return leverage_;
}

const Tile& ResidualReader::scores(const ScoreRule& rule, double* residuals) {
  const Tile* rows = rule.whiten ? &whitened() : &design_;
  if (rule.rotation.rows() > 0) {
    const Tile& rotated = rotated_.shaped(design_, rule.rotation.rows());
    combine_kernels().transform(*rows, rule.rotation[0], rotated);
    rows = &rotated;
  }
  if (rule.leverage_power > 0) {
    const double* const h = leverage();
    for (int i = 0; i < design_.padded_rows; ++i) {
      // A row of leverage 1 is fitted exactly, and says nothing of the noise.
      const double freedom = 1 - h[i] > kLeastFreedom ? 1 - h[i] : kInfinity;
      residuals[i] /= rule.leverage_power == 1 ? std::sqrt(freedom) : freedom;
    }
  }
  const Tile& out = scores_.shaped(design_, rows->columns);
  kernels_.scale_rows(*rows, residuals, out);
  return out;
}

ResidualScan::ResidualScan(const Frame& frame, const Data& data, double row_cost, int threads,
                           double chunk_cost)
    : frame_(frame),
      data_(data),
      chunks_(data.rows, (load_cost(data.variables()) + row_cost) * (frame.careful ? 4 : 1),
              chunk_cost),
      threads_(chunks_.threads(threads)),
      readers_(threads_) {
  if (frame.careful && data.omitted.count > 0) {
    throw std::invalid_argument("careful residuals need every column");
  }
  if (data.terms() + data.omitted.count != frame.terms() ||
      (data.targets() != frame.targets() && !data.y.empty())) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
}

ResidualReader& ResidualScan::reader(int worker) {
  auto& mine = readers_[worker];
  if (!mine) mine = std::make_unique<ResidualReader>(frame_, data_);
  return *mine;
}

}  // namespace gramian
