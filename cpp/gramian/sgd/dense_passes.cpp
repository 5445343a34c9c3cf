#include <atomic>

#include "gramian/predict/predictor.hpp"
#include "gramian/sgd/kernels.hpp"
#include "gramian/sgd/row_major.hpp"

namespace gramian::sgd {
namespace {

// As RowMajor::Reader, for any data.
class TiledReader {
 public:
  TiledReader(const Data& data, int capacity, const Centre& centre) : tiles_(data, capacity) {
    WideArray shifts(data.variables());
    for (int j = 0; j < data.terms(); ++j) shifts.set(j, centre.columns[j]);
    shifts.set(data.terms(), centre.y);
    tiles_.set_shifts(shifts.begin());
  }

  void expect_jump(std::int64_t end, std::int64_t next) { tiles_.expect_jump(end, next); }

  Tally add(Range rows, const Vector& coef, bool with_y, Slope& out) {
    const int terms = static_cast<int>(coef.size());
    Tally tally;
    tiles_.for_each_tile(rows.begin, rows.end, [&](const Tile& tile, std::int64_t) {
      alignas(64) double residuals[TileReader::kMaxRows];
      const double* y = tile.column(1 + terms);
      for (int i = 0; i < tile.padded_rows; ++i) residuals[i] = with_y ? -y[i] : 0;
      combine_kernels().combine(tile, 1, terms, coef.data(), 1, residuals, residuals);
      out.loss += sgd_kernels().correlate(tile, residuals, out.gradient.data());
      tally += tile.tally;
    });
    return tally;
  }

 private:
  TileReader tiles_;
};

class DensePasses : public RowPasses {
 public:
  DensePasses(const Data& data, int threads)
      : RowPasses(data.rows, data.terms(), 1.5 * load_cost(data.variables()), threads),
        data_(data),
        row_major_(RowMajor::of(data)) {}

  Scales measure(const WideVector* means) override {
    WideVector near = means ? *means : sample();
    std::atomic<bool> unusual = false;
    const Survey survey = total(kColumnCost, [&](Range rows) {
      if (row_major_) {
        if (auto part = row_major_->survey(near.begin(), rows)) return std::move(*part);
        unusual = true;
      }
      Survey part(terms + 1);
      TileReader reader(data_, tile_rows());
      reader.set_shifts(near.begin());
      reader.for_each_tile(rows.begin, rows.end, [&](const Tile& tile, std::int64_t) {
        part.tally += tile.tally;
        sgd_kernels().survey(tile, part.sums.data());
      });
      return part;
    });
    if (unusual) row_major_.reset();
    Vector rounding(terms + 1);
    for (int j = 0; j <= terms; ++j) rounding[j] = data_.source(j)->rounding();
    return {survey, std::move(near), std::move(rounding), column_threads};
  }

  Slope slope(const Centre& centre, const Vector& coef, bool with_y) const override {
    return total(kColumnCost, [&](Range rows) {
      Slope part{0, zeros(terms)};
      with_reader(centre, tile_rows(),
                  [&](auto&& reader) { reader.add(rows, coef, with_y, part); });
      return part;
    });
  }

  void walk(const Centre& centre, const Steps& steps, const Order& order, Range positions,
            Walk& walk) const override {
    const auto capacity = std::min<std::int64_t>(round_up(steps.batch, kMaxLanes), tile_rows());
    Slope batch{0, zeros(terms)};
    with_reader(centre, static_cast<int>(capacity), [&](auto&& reader) {
      std::int64_t position = positions.begin;
      order.for_each_batch(positions, steps.batch, [&](Range rows, std::int64_t block_end) {
        if (rows.end == block_end && ++position < positions.end)
          reader.expect_jump(block_end, order[position].begin);
        batch.loss = 0;
        const Tally tally = reader.add(rows, walk.position, steps.with_y, batch);
        const double rate = steps.schedule.rate(walk.clock) * steps.unit;
        const double share = walk.advance(steps, tally.rows, rate * tally.weight);
        sgd_kernels().step(
            {terms, steps.metric, steps.drift, steps.ridge, rate, batch.loss, tally.weight, share},
            batch.gradient.data(), walk.position.data(), walk.sum.data());
      });
    });
  }

  Storage storage() const override { return {data_, nullptr}; }

  // Long batches are quicker, but a pass needs many steps.
  std::int64_t usual_batch() const override {
    return std::clamp<std::int64_t>(count / 1024 / kMaxLanes * kMaxLanes, kMaxLanes,
                                    largest_batch());
  }
  // Loads prefetch the rows that follow, which a jump wastes.
  std::int64_t block_rows(std::int64_t batch, double) const override {
    return batch * std::clamp<std::int64_t>(count / batch / 2048, 1, 8);
  }
  // For uncorrelated columns. The step shortens itself for others.
  double batch_curvature(double length, std::int64_t batch) const override {
    return length + static_cast<double>(batch);
  }

 private:
  static constexpr double kColumnCost = 20;

  WideVector sample() const {
    TileReader reader(data_, std::min(2 * kMaxLanes, largest_batch()));
    reader.shift_to_sample(0, count);
    const auto [hi, lo] = reader.shifts().begin();
    return {Vector(hi, hi + terms + 1), Vector(lo, lo + terms + 1)};
  }

  // A tile is read twice, so it should stay in the first-level cache. A wide one cannot. It is
  // quickest with a few cache lines from each column, as long as that takes little memory.
  int tile_rows() const {
    const int in_cache = (1 << 12) / (terms + 2) / 64 * 64;
    const int in_memory = (1 << 18) / (terms + 2) / kMaxLanes * kMaxLanes;
    return in_cache > 0 ? std::min(in_cache, 256) : std::clamp(in_memory, kMaxLanes, 64);
  }
  int largest_batch() const {
    return std::clamp((1 << 15) / (terms + 2) / kMaxLanes * kMaxLanes, kMaxLanes, 256);
  }

  template <class Use>
  void with_reader(const Centre& centre, int capacity, Use use) const {
    if (row_major_) return use(RowMajor::Reader(*row_major_, centre));
    use(TiledReader(data_, capacity, centre));
  }

  const Data& data_;
  std::optional<RowMajor> row_major_;
};

}  // namespace

std::unique_ptr<RowPasses> dense_passes(const Data& data, int threads) {
  return std::make_unique<DensePasses>(data, threads);
}

}  // namespace gramian::sgd
