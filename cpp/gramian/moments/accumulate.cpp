#include "gramian/moments/accumulate.hpp"

#include <memory>
#include <utility>

#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/moments/accuracy.hpp"
#include "gramian/moments/few_rows.hpp"
#include "gramian/moments/narrow.hpp"
#include "gramian/moments/refine.hpp"
#include "gramian/moments/underflow.hpp"
#include "gramian/numeric/products.hpp"

namespace gramian {
namespace {

// Up to this many products the careful kernel costs no more than testing the fast one's result.
constexpr double kAlwaysCareful = 1.2e4;
// From this many terms on, fewer rows than that are quicker to solve by rows.
constexpr int kKeepRowsFrom = 16;

struct Sums {
  Moments moments;
  // Each variable's sum of squares about its shifts: the scale of its rounding errors.
  std::vector<double> error_scale;
};

Packing tile_packing(const Data& data) {
  return Moments::packing(1 + data.terms(), data.targets());
}

// The products in a row.
double count_pairs(const Data& data) {
  return static_cast<double>(tile_packing(data).offset(1 + data.variables()));
}

// Rounding errors grow with the terms that one lane adds before the lanes go to double-double.
int tile_rows(const ProductKernel& kernel, const Data& data, Precision precision) {
  const int columns = 1 + data.variables();
  // A value of unpaired targets is used too seldom to pay for a tile that outgrows the cache.
  if (data.targets() > Moments::kMostPaired && data.terms() < 32)
    return std::min(32 * kernel.lanes, columns <= 256 ? 256 : columns <= 700 ? 128 : 64);
  if (precision == Precision::careful) return 32 * kernel.lanes;
  // A narrow tile and the rows prefetched for the next one fit the first-level cache together.
  return std::min(64 * kernel.lanes, columns <= 7 ? 256 : columns <= 24 ? 128 : 512);
}

// Shifts near enough to the means that leave most values no longer than they were, which the
// careful kernel sums sooner: zero if that will do, or else a number of few bits.
WideArray round_shifts(const Moments& moments) {
  WideArray shifts(moments.variables());
  for (int j = 0; j < moments.variables(); ++j) {
    const double spread = std::sqrt(moments.cross(j, j).hi / moments.weight.hi);
    const Wide mean = moments.mean[j];
    if (!(spread > 0)) {
      shifts.set(j, mean);
    } else if (std::abs(mean.hi) > 1.5 * spread) {
      const double grid = std::ldexp(1.0, std::ilogb(spread));
      const double off = std::remainder(mean.hi, grid), rest = off + mean.lo;
      shifts.set(j, exact_sum(mean.hi - off, rest - std::remainder(rest, grid)));
    }
  }
  return shifts;
}

// One thread's means of summing chunks.
class ChunkSummer {
 public:
  ChunkSummer(const Data& data, Precision precision, const Reweigh& reweigh)
      : data_(data),
        careful_(precision == Precision::careful),
        kernel_(careful_ ? product_kernels().careful : product_kernels().fast),
        reweigh_(reweigh),
        reader_(data, tile_rows(kernel_, data, precision), precision),
        products_(1 + data.variables(), kernel_, tile_packing(data)) {
    if (!careful_ && !reweigh) narrow_ = NarrowSums::of(data);
  }

  // `shifts`, unless it is empty, is central to all of the data.
  Sums sum(std::int64_t begin, std::int64_t end, const WideArray& shifts) {
    Sums sums{Moments(data_.terms(), data_.targets()), std::vector<double>(data_.variables())};
    if (shifts.size() > 0) {
      reader_.set_shifts(shifts.begin());
      centre(add_tiles(begin, end), sums);
      return sums;
    }
    reader_.shift_to_sample(begin, end);
    // A shift far from the mean costs digits in centring; the mean just found is a better one.
    // Each round gains 16 digits, which even the most unequal weights exhaust in a few.
    const double allowed = careful_ ? 6 : 16;
    for (int round = 0; round < 8; ++round) {
      centre(add_tiles(begin, end), sums);
      bool central = true;
      for (int j = 0; j < data_.variables(); ++j) {
        central &= !(sums.error_scale[j] > allowed * sums.moments.cross(j, j).hi);
      }
      if (central) break;
      reader_.set_shifts(sums.moments.mean.begin());
    }
    return sums;
  }

 private:
  Tally add_tiles(std::int64_t begin, std::int64_t end) {
    if (std::exchange(used_, true)) products_.clear();
    Tally tally;
    std::int64_t first = begin;
    if (narrow_) first = narrow_->sum(begin, end, reader_.shifts().begin(), tally);
    while (first < end) {
      const int count = reader_.rows_from(first, end);
      const Tile& tile = reweigh_ ? load_reweighed(first, count) : reader_.load(first, count);
      first += count;
      products_.add(tile);
      tally += tile.tally;
    }
    return tally;
  }

  const Tile& load_reweighed(std::int64_t first, int count) {
    alignas(64) double factors[TileReader::kMaxRows];
    reweigh_(reader_.load_unweighted(first, count), first, reader_.shifts().begin(), factors);
    return reader_.weigh(factors);
  }

  void read_row(int row, WideOut out) const {
    products_.read_row(row, out);
    if (narrow_) narrow_->add_row(row, out);
  }

  // With s the sums of the shifted values: mean = shift + s / W, cross = products - s s' / W.
  void centre(const Tally& tally, Sums& sums) const {
    Moments& moments = sums.moments;
    moments.rows = tally.rows;
    moments.dropped = tally.dropped;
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
  const bool careful_;
  const ProductKernel& kernel_;
  const Reweigh& reweigh_;
  TileReader reader_;
  ProductSums products_;
  std::optional<NarrowSums> narrow_;
  bool used_ = false;
};

Sums sum_chunks(const Data& data, Precision precision, int requested, const Reweigh& reweigh,
                const WideArray& shifts = {}) {
  const double pairs = count_pairs(data);
  const double row_cost = load_cost(data.variables()) + pairs / 45;
  const Chunks chunks(data.rows, precision == Precision::careful ? 4 * row_cost : row_cost,
                      2000 + 4 * pairs);
  if (chunks.count() <= 1) return ChunkSummer(data, precision, reweigh).sum(0, data.rows, shifts);
  const int threads = chunks.threads(requested);
  std::vector<std::unique_ptr<ChunkSummer>> summers(threads);
  std::optional<Sums> total;
  reduce_in_order(
      chunks.count(), threads,
      [&](int worker, std::int64_t chunk) {
        auto& summer = summers[worker];
        if (!summer) summer = std::make_unique<ChunkSummer>(data, precision, reweigh);
        return summer->sum(chunks.begin(chunk), chunks.end(chunk), shifts);
      },
      [&](Sums&& part) {
        if (!total) return void(total = std::move(part));
        total->moments.merge(part.moments);
        for (int j = 0; j < data.variables(); ++j) total->error_scale[j] += part.error_scale[j];
      });
  return std::move(*total);
}

}  // namespace

Moments accumulate_roughly(const Data& data, int threads) {
  Moments moments = sum_chunks(data, Precision::fast, threads, nullptr).moments;
  moments.check_overflow();
  mark_underflow(data, threads, moments);
  return moments;
}

Moments accumulate(const Data& data, int threads, const Reweigh& reweigh) {
  const double products = static_cast<double>(data.rows) * count_pairs(data);
  const bool try_fast = products > kAlwaysCareful && data.rows > 1 + data.terms();
  const bool few_rows = data.terms() >= kKeepRowsFrom && data.rows <= data.terms();
  std::optional<Moments> kept =
      few_rows && !data.basis && !reweigh ? keep_rows(data, threads) : std::nullopt;
  const Precision first = try_fast ? Precision::fast : Precision::careful;
  Sums sums = kept ? Sums{std::move(*kept), {}} : sum_chunks(data, first, threads, reweigh);
  sums.moments.check_overflow();
  if (try_fast) {
    // Past one variable in six, or with few rows, refining costs more than the careful kernel.
    const int most = reweigh ? 0 : std::min<std::int64_t>(1 + data.terms() / 6, data.rows / 32);
    const auto explained = judge_sums(sums.moments, sums.error_scale, most, threads);
    if (!explained || !explained->empty()) {
      const WideArray shifts = round_shifts(sums.moments);
      if (!explained || !refine(data, *explained, shifts, threads, sums.moments)) {
        sums = {};
        sums = sum_chunks(data, Precision::careful, threads, reweigh, shifts);
      }
    }
  }
  mark_underflow(data, threads, sums.moments);
  return std::move(sums.moments);
}

}  // namespace gramian
