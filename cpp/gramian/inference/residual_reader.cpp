#include "gramian/inference/residual_reader.hpp"

#include "gramian/base/interrupt.hpp"

namespace gramian {

namespace {

Precision precision_for(const Whitening& whitening) {
  const bool cancels = whitening.recast && whitening.recast->cancels(whitening.inflation);
  return whitening.careful || cancels ? Precision::careful : Precision::fast;
}

bool has_columns_of(const Whitening& whitening, const Data& data) {
  if (whitening.recast) return data.variables() == whitening.recast->variables();
  const auto& levels = whitening.levels;
  return data.omitted.count == (levels ? levels->count - 1 : 0) &&
         (!levels || data.omitted.first == levels->first + 1) &&
         data.terms() + data.omitted.count == whitening.terms() &&
         (data.targets() == whitening.targets() || data.y.empty());
}

}  // namespace

void divide_by_roots(const Tile& tile, double* values) {
  const double* const roots = tile.column(0);
  for (int i = 0; i < tile.padded_rows; ++i) values[i] /= roots[i] + (roots[i] == 0);
}

void scale_residuals(const Whitening& whitening, const Tile& tile, int y, double* residuals) {
  const double gain = whitening.sigma[y] > 0 ? 1 / whitening.sigma[y] : 0;
  for (int i = 0; i < tile.padded_rows; ++i) residuals[i] *= gain;
}

Tile& TileBuffer::shaped(const Tile& like, int columns) {
  if (std::ssize(storage_) < like.stride * columns) storage_.resize(like.stride * columns);
  tile_ = like;
  tile_.values = storage_.data();
  tile_.low = nullptr;
  tile_.columns = columns;
  return tile_;
}

const Tile& TileBuffer::scaled(const Tile& tile, const double* factors) {
  const Tile& out = shaped(tile, tile.columns);
  inference_kernels().scale_rows(tile, factors, out);
  return out;
}

ResidualReader::ResidualReader(const Whitening& whitening, const Data& data)
    : whitening_(whitening),
      reader_(data, data.variables() < 128 ? 0 : 256, precision_for(whitening)),
      omitted_(data.omitted) {
  if (omitted_.count > 0) split_.emplace(whitening.solution.predictor, omitted_);
  const Predictor& predictor = split_ ? split_->rest : whitening.solution.predictor;
  reader_.set_shifts(whitening.recast ? whitening.recast->centre() : predictor.centre.begin());
}

// The second half of the buffer's columns holds the low words.
const Tile& ResidualReader::recast(const Tile& given) {
  const int columns = whitening_.recast->high.rows();
  Tile& out = recast_.shaped(given, 2 * columns);
  out.columns = columns;
  if (given.low) out.low = out.column(columns);
  whitening_.recast->apply(given, out);
  return out;
}

void ResidualReader::take(const Tile& given, std::int64_t first) {
  const Tile& tile = whitening_.recast ? recast(given) : given;
  first_row_ = first;
  tile_ = &tile;
  design_ = tile;
  design_.columns = 1 + whitening_.terms() - omitted_.count;
  whitened_ = nullptr;
  has_leverage_ = false;
  if (!whitening_.levels) return;
  // Level 1 is that of the one dummy that has a column, where it is shifted by its centre.
  const int dummy = whitening_.levels->first;
  const double half = 0.5 - whitening_.solution.predictor.centre[dummy].hi;
  const double *const roots = tile.column(0), *const values = tile.column(1 + dummy);
  for (int i = 0; i < tile.rows; ++i) {
    const int which = omitted_.which[first + i];
    levels_[i] = which >= 0 ? 2 + which : values[i] > half * roots[i];
  }
  std::fill(levels_ + tile.rows, levels_ + tile.padded_rows, 0);
}

const Tile& ResidualReader::within_levels() {
  const Tile& out = prepared_.shaped(design_, design_.columns);
  const Matrix& means = whitening_.levels->means;
  const double* const roots = design_.column(0);
  // Eight rows at a time, so that each line of `means` and of the tiles is fetched once.
  for (int top = 0; top < out.padded_rows; top += kMaxLanes) {
    const double* of_row[kMaxLanes];
    for (int i = 0; i < kMaxLanes; ++i) of_row[i] = means[levels_[top + i]];
    for (int j = 0; j < out.columns; ++j) {
      const double* const __restrict values = design_.column(j) + top;
      double* const __restrict left = out.column(j) + top;
      for (int i = 0; i < kMaxLanes; ++i) left[i] = values[i] - roots[top + i] * of_row[i][j];
    }
  }
  return out;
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

void ResidualReader::weighted_residuals(int y, double* out) const {
  if (whitening_.recast) {
    std::copy_n(tile_->column(design_.columns + y), design_.padded_rows, out);
  } else if (whitening_.careful) {
    const WideIn target = tile_->wide_column(design_.columns + y);
    combine_carefully(whitening_.fitted[y], &target, out);
  } else if (split_) {
    split_->rest.residuals(*tile_, y, out);
    for (int i = 0; i < design_.rows; ++i) {
      out[i] -= design_.column(0)[i] * split_->effect(y, omitted_.which[first_row_ + i]);
    }
  } else {
    whitening_.solution.predictor.residuals(*tile_, y, out);
  }
  scale_residuals(whitening_, design_, y, out);
}

void ResidualReader::single_residuals(int y, double* out) const {
  weighted_residuals(y, out);
  if (whitening_.solution.options.frequency) divide_by_roots(design_, out);
}

const Tile& ResidualReader::whitened() {
  if (whitened_) return *whitened_;
  const Tile& out = white_.shaped(design_, whitening_.width());
  if (whitening_.careful) {
    for (int k = 0; k < out.columns; ++k)
      combine_carefully(whitening_.axes[k], nullptr, out.column(k));
  } else if (whitening_.levels) {
    combine_kernels().transform(within_levels(), whitening_.plain_axes[0], out);
    double* const own = out.column(out.columns - 1);
    const std::vector<double>& gains = whitening_.levels->gains;
    for (int i = 0; i < out.padded_rows; ++i) own[i] = design_.column(0)[i] * gains[levels_[i]];
  } else if (!whitening_.order.empty()) {
    const Tile& ordered = prepared_.shaped(design_, design_.columns);
    for (int j = 0; j < ordered.columns; ++j) {
      std::copy_n(design_.column(whitening_.order[j]), ordered.padded_rows, ordered.column(j));
    }
    combine_kernels().transform(ordered, whitening_.ordered_axes[0], out);
  } else {
    combine_kernels().transform(design_, whitening_.plain_axes[0], out);
  }
  return *(whitened_ = &out);
}

const Tile& ResidualReader::combine(const Tile& tile, const double* matrix, int count) {
  const Tile& out = rotated_.shaped(tile, count);
  combine_kernels().transform(tile, matrix, out);
  return out;
}

const double* ResidualReader::leverage() {
  if (has_leverage_) return leverage_;
  kernels_.row_dots(whitened(), whitened(), leverage_);
  for (int k = 0; k < 2 && whitening_.solution.options.frequency; ++k) {
    divide_by_roots(design_, leverage_);
  }
  has_leverage_ = true;
  return leverage_;
}

ResidualScan::ResidualScan(const Whitening& whitening, const Data& data, double row_cost,
                           int threads, double chunk_cost)
    : whitening_(whitening),
      data_(data),
      chunks_(data.rows, (load_cost(data.variables()) + row_cost) * (whitening.careful ? 4 : 1),
              chunk_cost),
      threads_(chunks_.threads(threads)),
      readers_(threads_) {
  if (whitening.levels && whitening.careful)
    throw std::invalid_argument("careful residuals need every column");
  if (!has_columns_of(whitening, data)) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
}

ResidualReader& ResidualScan::reader(int worker) {
  auto& mine = readers_[worker];
  if (!mine) mine = std::make_unique<ResidualReader>(whitening_, data_);
  return *mine;
}

}  // namespace gramian
