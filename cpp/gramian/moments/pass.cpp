#include "gramian/moments/pass.hpp"

#include <memory>
#include <utility>

#include "gramian/input/chunks.hpp"
#include "gramian/linalg/products.hpp"
#include "gramian/moments/narrow.hpp"

namespace gramian {
namespace {

Packing tile_packing(const Data& data) {
  return Moments::packing(1 + data.terms(), data.targets());
}

// Rounding errors grow with the terms that one lane adds before the lanes go to double-double.
// The errors of repeated rows add up, and only narrow data can have very few distinct rows.
int tile_rows(const ProductKernel& kernel, const Data& data, const SumMethod& method) {
  const int columns = 1 + data.variables();
  // A value of unpaired targets is used too seldom to pay for a tile that outgrows the cache.
  if (data.targets() > Moments::kMostPaired && data.terms() < 32)
    return std::min(32 * kernel.lanes, columns <= 256 ? 256 : columns <= 700 ? 128 : 64);
  const bool plain = method.precision == Precision::fast && method.decorrelation.empty();
  if (!plain) return (columns <= 7 ? 16 : columns <= 48 ? 32 : 64) * kernel.lanes;
  // A narrow tile and the rows prefetched for the next one fit the first-level cache together.
  return std::min(64 * kernel.lanes, columns <= 7 ? 256 : columns <= 24 ? 128 : 512);
}

// One thread's means of summing chunks.
class ChunkSummer {
 public:
  ChunkSummer(const Data& data, const SumMethod& method, const Reweigh& reweigh)
      : data_(data),
        method_(method),
        careful_(method.precision == Precision::careful),
        kernel_(careful_ ? product_kernels().careful : product_kernels().fast),
        reweigh_(reweigh),
        reader_(data, tile_rows(kernel_, data, method), method.precision),
        products_(1 + data.variables(), kernel_, tile_packing(data)) {
    if (!careful_ && !reweigh) narrow_ = NarrowSums::of(data, method.decorrelation);
  }

  PassSums sum(std::int64_t begin, std::int64_t end) {
    PassSums sums{Moments(data_.terms(), data_.targets()), std::vector<double>(data_.variables())};
    if (method_.shifts.size() > 0) {
      reader_.set_shifts(method_.shifts.begin());
      centre(add_tiles(begin, end), sums);
      return sums;
    }
    reader_.shift_to_sample(begin, end);
    // A shift far from the mean costs digits in centring; the mean just found is a better one.
    // Each round gains 16 digits, which even the most unequal weights exhaust in a few.
    const double allowed = careful_ ? 6 : 16;
    for (int round = 0; round < 8; ++round) {
      centre(add_tiles(begin, end), sums);
      if (sums.central(allowed)) break;
      reader_.set_shifts(sums.moments.mean.begin());
    }
    return sums;
  }

 private:
  Tally add_tiles(std::int64_t begin, std::int64_t end) {
    if (std::exchange(used_, true)) products_.clear();
    Tally tally;
    std::int64_t first = begin;
    if (narrow_) first = narrow_->sum(begin, end, reader_.shifts().begin(), tally, largest_row_);
    while (first < end) {
      const int count = reader_.rows_from(first, end);
      const Tile& tile = load(first, count);
      first += count;
      products_.add(tile);
      tally += tile.tally;
    }
    return tally;
  }

  const Tile& load(std::int64_t first, int count) {
    const Tile& tile = reader_.load_unweighted(first, count);
    if (!method_.decorrelation.empty())
      largest_row_ = std::max(largest_row_, method_.decorrelation.apply(tile));
    if (!reweigh_) return reader_.weigh();
    alignas(64) double factors[TileReader::kMaxRows];
    reweigh_(first, count, factors);
    return reader_.weigh(factors);
  }

  void read_row(int row, WideOut out) const {
    products_.read_row(row, out);
    if (narrow_) narrow_->add_row(row, out);
  }

  // With s the sums of the shifted values: mean = shift + s / W, cross = products - s s' / W.
  void centre(const Tally& tally, PassSums& sums) const {
    Moments& moments = sums.moments;
    moments.rows = tally.rows;
    moments.dropped = tally.dropped;
    moments.uneven = tally.uneven;
    sums.largest_row = largest_row_;
    if (tally.rows == 0) return;
    const int count = data_.variables();
    WideArray row(1 + count), offsets(count);
    read_row(0, row.begin());
    // The plain sum of whole weights is exact, where that of their rounded roots' squares is not.
    moments.weight = careful_ || row[0].hi == tally.weight ? row[0] : whole(row[0], tally.weight);
    moments.log_weight = tally.log_weight;
    moments.careful = careful_;
    for (int j = 0; j < count; ++j) {
      read_row(1 + j, row.begin());
      offsets.set(j, row[0] / moments.weight);
      moments.mean.set(j, reader_.shifts()[j] + offsets[j]);
      const int diagonal = moments.cross.packing().before(j);
      sums.error_scale[j] = row[1 + diagonal].hi;
      const WideOut cross = moments.cross.row(j);
      std::copy_n(row.begin().hi + 1, diagonal + 1, cross.hi);
      std::copy_n(row.begin().lo + 1, diagonal + 1, cross.lo);
      moments.cross.add_to_row(j, -row[0], offsets.begin());
      if (cross[diagonal].hi < 0) cross.set(diagonal, {});
      const Column* column = data_.source(j);
      moments.rounding[j] = column ? column->rounding() : data_.basis->rounding;
    }
  }

  static Wide whole(Wide from_roots, double plain) {
    const bool close = std::abs(plain - from_roots.hi) <= 0x1p-48 * plain;
    return close && plain == std::rint(plain) && plain < 0x1p44 ? Wide{plain} : from_roots;
  }

  const Data& data_;
  const SumMethod& method_;
  const bool careful_;
  const ProductKernel& kernel_;
  const Reweigh& reweigh_;
  TileReader reader_;
  ProductSums products_;
  std::optional<NarrowSums> narrow_;
  bool used_ = false;
  double largest_row_ = 0;
};

}  // namespace

bool PassSums::central(double allowed) const {
  for (int j = 0; j < moments.variables(); ++j) {
    if (error_scale[j] > allowed * moments.cross.diagonal(j).hi) return false;
  }
  return true;
}

double count_pairs(const Data& data) {
  return static_cast<double>(tile_packing(data).offset(1 + data.variables()));
}

PassSums sum_rows(const Data& data, const SumMethod& method, int requested,
                  const Reweigh& reweigh) {
  const double pairs = count_pairs(data);
  const double row_cost = load_cost(data.variables()) + pairs / 45;
  const Chunks chunks(data.rows, method.precision == Precision::careful ? 4 * row_cost : row_cost,
                      2000 + 4 * pairs);
  if (chunks.count() <= 1) return ChunkSummer(data, method, reweigh).sum(0, data.rows);
  const int threads = chunks.threads(requested);
  std::vector<std::unique_ptr<ChunkSummer>> summers(threads);
  std::optional<PassSums> total;
  reduce_in_order(
      chunks.count(), threads,
      [&](int worker, std::int64_t chunk) {
        auto& summer = summers[worker];
        if (!summer) summer = std::make_unique<ChunkSummer>(data, method, reweigh);
        return summer->sum(chunks.begin(chunk), chunks.end(chunk));
      },
      [&](PassSums&& part) {
        if (!total) return void(total = std::move(part));
        total->moments.merge(part.moments);
        for (int j = 0; j < data.variables(); ++j) total->error_scale[j] += part.error_scale[j];
        total->largest_row = std::max(total->largest_row, part.largest_row);
      });
  return std::move(*total);
}

}  // namespace gramian
