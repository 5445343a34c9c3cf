#include "gramian/keys/key_coder.hpp"

#include <numeric>

#include "gramian/input/chunks.hpp"
#include "gramian/keys/radix_sort.hpp"

namespace gramian {
namespace {

constexpr int kBlock = KeyTable<std::uint64_t>::kBlock;

// Calls visit(first_row, ordinals, count) for runs of present keys and miss(row) for the others,
// in the order of the rows.
template <class Visit, class Miss>
void visit_segment(const Column& column, const Segment& part, Visit& visit, Miss& miss) {
  const auto count = static_cast<int>(part.end - part.begin);
  alignas(64) std::uint64_t ordinals[kBlock];
  const bool native = column.native_size() > 0;
  if (native &&
      !ordinal_kernels().load(column.type, column.swapped, part.values, count, ordinals) &&
      !part.mask.data) {
    return visit(part.begin, ordinals, count);
  }
  double hi[kBlock], lo[kBlock];
  column.read_exactly(part, hi, lo);
  apply_mask(part, hi);
  for (int i = 0; i < count && !native; ++i) ordinals[i] = ordinal(hi[i]);
  for (int begin = 0, end; begin < count; begin = end + 1) {
    for (end = begin; end < count && !std::isnan(hi[end]);) ++end;
    if (end > begin) visit(part.begin + begin, ordinals + begin, end - begin);
    if (end < count) miss(part.begin + end);
  }
}

template <class Visit, class Miss>
void for_each_run(const Column& column, std::int64_t begin, std::int64_t end, Visit visit,
                  Miss miss) {
  for (std::int64_t first = begin; first < end; first += kBlock) {
    checkpoint(100 * kBlock);
    column.for_each_segment(first, std::min(end, first + kBlock),
                            [&](const Segment& part) { visit_segment(column, part, visit, miss); });
  }
}

void ignore(std::int64_t) {}

// Of the ordinals of `first` and then of `next`.
Extent join(const Extent& first, const Extent& next) {
  if (first.greatest < first.least) return next;
  if (next.greatest < next.least) return first;
  const auto [least, other] = std::minmax(first.least, next.least);
  return {least, std::max(first.greatest, next.greatest),
          first.sorted && next.sorted && next.least >= first.greatest,
          std::gcd(std::gcd(first.step, next.step), other - least)};
}

void extend(Extent& extent, const std::uint64_t* ordinals, int count) {
  const std::uint64_t known = extent.greatest < extent.least ? ordinals[0] : extent.least;
  ordinal_kernels().extend(extent, ordinals, count);
  if (extent.step == 1 || extent.least == extent.greatest) return;
  std::uint64_t& step = extent.step;
  step = std::gcd(std::gcd(step, known - extent.least), extent.greatest - extent.least);
  const std::uint64_t last = (extent.greatest - extent.least) / step;
  if (ordinal_kernels().greatest_place(ordinals, count, {extent.least, step}) <= last) return;
  for (int i = 0; i < count && step > 1; ++i) step = std::gcd(step, ordinals[i] - extent.least);
}

}  // namespace

KeyCoder::KeyCoder(Column column, std::int64_t rows, int threads)
    : column_(std::move(column)), rows_(rows), first_missing_(rows) {
  const Extent extent = survey(threads);
  if (extent.greatest < extent.least) return;
  lattice_ = {extent.least, std::max<std::uint64_t>(extent.step, 1)};
  const std::uint64_t last = lattice_.place(extent.greatest);
  const auto modest = std::min<std::uint64_t>(std::clamp<std::int64_t>(1 << 22, rows, 8 * rows),
                                              std::numeric_limits<std::int32_t>::max() - 1);
  if (last < modest) {
    span_ = last + 1;
    number_densely(threads);
  } else {
    number_by_hashing(threads);
  }
}

// Also finds the first missing key, and whether they are sorted.
Extent KeyCoder::survey(int threads) {
  Extent all;
  const Chunks chunks(rows_, 0.2);
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        Extent extent;
        std::int64_t missing = rows_;
        for_each_run(
            column_, chunks.begin(chunk), chunks.end(chunk),
            [&](std::int64_t, const std::uint64_t* ordinals, int count) {
              extend(extent, ordinals, count);
            },
            [&](std::int64_t row) { missing = std::min(missing, row); });
        return std::pair(extent, missing);
      },
      [&](const std::pair<Extent, std::int64_t>& found) {
        const auto& [next, missing] = found;
        all = join(all, next);
        first_missing_ = std::min(first_missing_, missing);
      });
  sorted_ = all.sorted && first_missing_ == rows_;
  return all;
}

void KeyCoder::number_densely(int threads) {
  // Each thread has a table of first rows, counted from the end so that 0 is none. That takes no
  // lock, and no branch for a random key to mispredict.
  const Chunks chunks(rows_, 0.5);
  const auto span = static_cast<std::int64_t>(span_);
  const int workers = std::clamp<std::int64_t>(rows_ / (4 * span), 1, chunks.threads(threads));
  std::vector<Zeros<std::int64_t>> tables;
  for (int worker = 0; worker < workers; ++worker) tables.emplace_back(span_ + 1);
  std::vector<std::int64_t> unseen(workers);  // The least key that each table lacks.
  parallel_for(chunks.count(), workers, [&](int worker, std::int64_t chunk) {
    std::int64_t* const table = tables[worker].data() + 1;
    unseen[worker] = std::find(table + unseen[worker], table + span, 0) - table;
    if (unseen[worker] == span) return;  // A worker's later chunks hold later rows.
    const auto mark = [&](std::int64_t first, const std::uint64_t* ordinals, int count) {
      std::int32_t places[kBlock];
      ordinal_kernels().find_places(ordinals, count, lattice_, span_, places);
      const std::int64_t from_end = rows_ - first;
      for (int i = 0; i < count; ++i) table[places[i]] = std::max(table[places[i]], from_end - i);
    };
    for_each_run(column_, chunks.begin(chunk), chunks.end(chunk), mark, ignore);
  });
  codes_ = Zeros<std::int32_t>(span_ + 1);
  for (std::int64_t k = 1; k <= span; ++k) {
    if (k % kBlock == 0) checkpoint(4 * kBlock);
    std::int64_t from_end = 0;
    for (const auto& table : tables) from_end = std::max(from_end, table.data()[k]);
    if (from_end == 0) continue;
    first_rows_.push_back(rows_ - from_end);
    codes_.data()[k] = count();
  }
  if (count() == span) codes_ = {};
}

void KeyCoder::number_by_hashing(int threads) {
  struct Seen {
    KeyTable<std::uint64_t> table;
    std::vector<Tagged> firsts;  // Each key with its first row.
  };
  const Chunks chunks(rows_, 2);
  std::vector<Seen> seen(chunks.threads(threads));
  // A worker takes its chunks in ascending order, so it meets its first row of each key first.
  parallel_for(chunks.count(), std::ssize(seen), [&](int worker, std::int64_t chunk) {
    Seen& mine = seen[worker];
    const auto add = [&](std::int64_t first, const std::uint64_t* ordinals, int count) {
      std::int32_t codes[kBlock];
      mine.table.add(ordinals, count, codes);
      for (int i = 0; mine.firsts.size() < mine.table.keys().size(); ++i) {
        if (codes[i] == std::ssize(mine.firsts)) mine.firsts.push_back({ordinals[i], first + i});
      }
    };
    for_each_run(column_, chunks.begin(chunk), chunks.end(chunk), add, ignore);
  });
  std::vector<Tagged> all;
  for (Seen& each : seen) {
    all.insert(all.end(), each.firsts.begin(), each.firsts.end());
    each = {};
  }
  radix_sort(all);
  std::vector<std::uint64_t> keys;
  for (const Tagged& first : all) {
    if (keys.empty() || keys.back() != first.key) {
      keys.push_back(first.key);
      first_rows_.push_back(first.tag);
    }
    first_rows_.back() = std::min(first_rows_.back(), first.tag);
  }
  hashed_ = KeyTable<std::uint64_t>(keys.size());
  hashed_.add(keys);
}

void KeyCoder::read(std::int64_t first, std::int64_t count, std::int32_t* codes) const {
  const auto look_up = [&](std::int64_t row, const std::uint64_t* ordinals, int size) {
    std::int32_t* const out = codes + (row - first);
    if (span_ == 0) {
      hashed_.find(ordinals, size, out);
    } else {
      ordinal_kernels().find_places(ordinals, size, lattice_, span_, out);
    }
    const std::int32_t* const table = codes_.data();
    if (!table) return;
#pragma GCC unroll 4
    for (int i = 0; i < size; ++i) out[i] = table[1 + out[i]] - 1;
  };
  for_each_run(column_, first, first + count, look_up,
               [&](std::int64_t row) { codes[row - first] = kMissing; });
}

void KeyCoder::renumber(std::span<const std::int32_t> codes) {
  const auto in_range = [&](std::int32_t code) { return code >= kMissing && code < count(); };
  if (std::ssize(codes) != count() || !std::ranges::all_of(codes, in_range)) {
    throw std::invalid_argument("need one new code for each code");
  }
  if (codes.empty()) return;
  std::vector<std::int64_t> firsts(std::ranges::max(codes) + 1, rows_);
  for (std::size_t old = 0; old < codes.size(); ++old) {
    std::int64_t& first = codes[old] == kMissing ? first_missing_ : firsts[codes[old]];
    first = std::min(first, first_rows_[old]);
  }
  first_rows_ = std::move(firsts);
  sorted_ = sorted_ && first_missing_ == rows_ && std::ranges::is_sorted(codes);
  const std::size_t places = span_ > 0 ? span_ : hashed_.keys().size();
  if (!codes_.data()) {
    codes_ = Zeros<std::int32_t>(places + 1);
    std::iota(codes_.data(), codes_.data() + places + 1, 0);
  }
  for (std::int32_t& entry : std::span(codes_.data() + 1, places)) {
    if (entry != 0) entry = codes[entry - 1] + 1;
  }
}

}  // namespace gramian
