#include "gramian/keys/key_coder.hpp"

#include <atomic>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "gramian/base/interrupt.hpp"
#include "gramian/input/chunks.hpp"
#include "gramian/keys/long_loop.hpp"

namespace gramian {
namespace {

constexpr int kBlock = KeyTable::kBlock;
// The codes of so many rows take 16 MB, and spare hashed keys a second look-up.
constexpr std::int64_t kRowsToStore = 1 << 22;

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

bool is_empty(const Extent& extent) { return extent.greatest < extent.least; }

// The extent of the ordinals of `first` and then of `next`.
Extent join(const Extent& first, const Extent& next) {
  if (is_empty(first)) return next;
  if (is_empty(next)) return first;
  const auto [least, other] = std::minmax(first.least, next.least);
  return {least, std::max(first.greatest, next.greatest),
          first.sorted && next.sorted && next.least >= first.greatest,
          std::gcd(std::gcd(first.step, next.step), other - least)};
}

// Takes in more ordinals. The step is the greatest that divides all their differences: it is first
// guessed from the extremes, and only if some ordinal lies off that lattice found from them all.
void extend(Extent& extent, const std::uint64_t* ordinals, int count) {
  const std::uint64_t known = is_empty(extent) ? ordinals[0] : extent.least;
  ordinal_kernels().extend(extent, ordinals, count);
  if (extent.step == 1 || extent.least == extent.greatest) return;
  std::uint64_t& step = extent.step;
  step = std::gcd(std::gcd(step, known - extent.least), extent.greatest - extent.least);
  const std::uint64_t last = (extent.greatest - extent.least) / step;
  if (ordinal_kernels().greatest_place(ordinals, count, {extent.least, step}) <= last) return;
  for (int i = 0; i < count && step > 1; ++i) step = std::gcd(step, ordinals[i] - extent.least);
}

std::uint64_t last_place(const Extent& extent) {
  return extent.step == 0 ? 0 : (extent.greatest - extent.least) / extent.step;
}

}  // namespace

KeyCoder::KeyCoder(Column column, std::int64_t rows, int threads)
    : column_(std::move(column)), rows_(rows), first_missing_(rows) {
  // The widest range of keys for which a table has an entry for every possible key.
  const auto modest = std::min<std::uint64_t>(std::clamp<std::int64_t>(1 << 22, rows, 8 * rows),
                                              std::numeric_limits<std::int32_t>::max() - 1);
  const Extent extent = survey(modest, threads);
  if (is_empty(extent)) return;
  if (sorted_) {
    number_runs(threads);
    return;
  }
  // With more keys than this, their tables take about as much memory as a code for each row.
  const std::uint64_t many = rows / 16;
  if (last_place(extent) < modest) {
    number_in_range(extent, threads);
  } else {
    number_scattered(many, threads);
  }
  if (way_ != Way::stored && many < std::uint64_t(count())) store_codes(threads);
}

// A few keys in a wide range are quicker to hash than to find in a table of the range.
void KeyCoder::number_in_range(const Extent& extent, int threads) {
  constexpr std::uint64_t kWideRange = 1 << 17;
  const std::uint64_t last = last_place(extent), few = last / 32;
  if (last >= kWideRange && number_by_hashing(few, rows_ <= kRowsToStore, threads)) return;
  lattice_ = {extent.least, std::max<std::uint64_t>(extent.step, 1)};
  places_ = static_cast<std::int32_t>(last + 1);
  number_densely(threads);
}

// The codes of a long column are stored only if it proves to have `many` keys.
void KeyCoder::number_scattered(std::uint64_t many, int threads) {
  if (rows_ > kRowsToStore && number_by_hashing(many, false, threads)) return;
  number_by_hashing(rows_, true, threads);
}

KeyCoder::KeyCoder(Numbering numbering) : rows_(std::ssize(numbering.codes)) {
  adopt(std::move(numbering));
}

void KeyCoder::adopt(Numbering numbering) {
  stored_ = std::move(numbering.codes);
  first_rows_ = std::move(numbering.first_rows);
  first_missing_ = numbering.first_missing;
  sorted_ = numbering.sorted;
  way_ = std::ssize(stored_) == rows_ ? Way::stored : Way::hashed;
  places_ = count();
}

// Also finds the first missing key, and whether they are sorted. It stops early once they are
// known to be neither sorted nor in a modest range.
Extent KeyCoder::survey(std::uint64_t modest, int threads) {
  Extent all;
  std::atomic<bool> scattered = false;
  const Chunks chunks(rows_, 0.2);
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        Extent extent;
        std::int64_t missing = rows_;
        if (scattered) return std::pair(extent, missing);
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
        scattered = !all.sorted && last_place(all) >= modest;
      });
  sorted_ = all.sorted && first_missing_ == rows_;
  return all;
}

void KeyCoder::number_runs(int threads) {
  const Chunks chunks(rows_, 0.5);
  starts_ = {0};
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        std::vector<std::int64_t> starts;
        const std::int64_t before = std::max<std::int64_t>(chunks.begin(chunk) - 1, 0);
        std::uint64_t last = 0;
        const auto split = [&](std::int64_t first, const std::uint64_t* ordinals, int count) {
          if (first == before) last = ordinals[0];
          if (last == ordinals[count - 1]) return;
          std::int64_t rows[kBlock];
          int found = 0;
          for (int i = 0; i < count; ++i) {
            rows[found] = first + i;
            found += ordinals[i] != (i > 0 ? ordinals[i - 1] : last);
          }
          last = ordinals[count - 1];
          starts.insert(starts.end(), rows, rows + found);
        };
        for_each_run(column_, before, chunks.end(chunk), split, ignore);
        return starts;
      },
      [&](const std::vector<std::int64_t>& starts) {
        check_key_count(starts_.size() + starts.size());
        starts_.insert(starts_.end(), starts.begin(), starts.end());
      });
  first_rows_ = starts_;
  starts_.push_back(rows_);
  way_ = Way::runs;
  places_ = count();
}

void KeyCoder::number_densely(int threads) {
  // Each thread has a table of first rows, counted from the end so that 0 is none. That takes no
  // lock, and no branch for a random key to mispredict.
  const Chunks chunks(rows_, 0.5);
  const std::int64_t span = places_;
  const int workers = std::clamp<std::int64_t>(rows_ / (2 * span), 1, chunks.threads(threads));
  std::vector<Array<std::int64_t>> tables(workers);
  std::vector<std::int64_t> unseen(workers);  // The least key that each table lacks.
  parallel_for(chunks.count(), workers, [&](int worker, std::int64_t chunk) {
    tables[worker].resize(span + 1, 0);
    std::int64_t* const table = tables[worker].data() + 1;
    unseen[worker] = std::find(table + unseen[worker], table + span, 0) - table;
    if (unseen[worker] == span) return;  // A worker's later chunks hold later rows.
    const auto mark = [&](std::int64_t first, const std::uint64_t* ordinals, int count) {
      std::int32_t places[kBlock];
      ordinal_kernels().find_places(ordinals, count, lattice_, span, places);
      int fresh[kBlock], found = 0;
      for (int i = 0; i < count; ++i) {
        fresh[found] = i;
        found += table[places[i]] == 0;
      }
      while (found-- > 0) table[places[fresh[found]]] = rows_ - first - fresh[found];
    };
    for_each_run(column_, chunks.begin(chunk), chunks.end(chunk), mark, ignore);
  });
  std::erase_if(tables, [](const auto& table) { return table.empty(); });
  codes_.resize(span + 1);
  codes_[0] = kMissing;
  std::int64_t* const firsts = tables[0].data();  // Entries that have been read make room.
  std::int32_t found = 0;
  long_loop(span, [&](std::size_t i) {
    const std::size_t k = i + 1;
    std::int64_t from_end = 0;
    for (const auto& table : tables) from_end = std::max(from_end, table[k]);
    const std::int32_t present = from_end != 0;
    firsts[found] = rows_ - from_end;
    codes_[k] = found | (present - 1);  // kMissing if absent, without a branch.
    found += present;
  });
  first_rows_.assign(firsts, firsts + found);
  if (found == span) codes_.clear();
}

// Gives up, and returns false, if a thread meets more than `most` keys.
bool KeyCoder::number_by_hashing(std::uint64_t most, bool store, int threads) {
  Numberer numberer(rows_, 1, threads, store);
  std::vector<KeyTable> tables(numberer.tables());
  std::int32_t* const codes = numberer.codes();
  std::atomic<bool> too_many = false;
  numberer.advance(
      rows_, [&](int table, Numberer::Notes& notes, std::int64_t begin, std::int64_t end) {
        const auto add = [&](std::int64_t first, const std::uint64_t* ordinals, int count) {
          if (notes.first_rows.size() > most) {
            too_many = true;
            return;
          }
          std::int32_t unkept[kBlock];
          tables[table].add(ordinals, count, codes ? codes + first : unkept,
                            [&](int i) { notes.first_rows.push_back(first + i); });
        };
        const auto miss = [&](std::int64_t row) {
          notes.miss(row);
          if (codes) codes[row] = kMissing;
        };
        if (!too_many) for_each_run(column_, begin, end, add, miss);
      });
  if (too_many) return false;
  adopt(numberer.finish(KeyTable::rank(tables, store ? nullptr : &hashed_, threads)));
  return true;
}

void KeyCoder::store_codes(int threads) {
  stored_.resize(rows_);
  read_all(stored_.data(), threads);
  way_ = Way::stored;
  places_ = count();
  hashed_ = {};
  codes_ = Array<std::int32_t>();
}

void KeyCoder::find_places(std::int64_t first, std::int64_t count, std::int32_t* places) const {
  if (way_ == Way::stored) {
    std::copy_n(stored_.data() + first, count, places);
    return;
  }
  if (way_ == Way::runs) {
    auto run = std::ranges::upper_bound(starts_, first) - starts_.begin();
    for (std::int64_t done = 0, end; done < count; done = end, ++run) {
      end = std::min(starts_[run] - first, count);
      std::fill(places + done, places + end, static_cast<std::int32_t>(run - 1));
    }
    return;
  }
  const auto look_up = [&](std::int64_t row, const std::uint64_t* ordinals, int size) {
    if (way_ == Way::hashed) return hashed_.find(ordinals, size, places + (row - first));
    ordinal_kernels().find_places(ordinals, size, lattice_, places_, places + (row - first));
  };
  for_each_run(column_, first, first + count, look_up,
               [&](std::int64_t row) { places[row - first] = kMissing; });
}

void KeyCoder::read(std::int64_t first, std::int64_t count, std::int32_t* codes) const {
  find_places(first, count, codes);
  if (codes_.empty()) return;
  const std::int32_t* const table = codes_.data() + 1;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) codes[i] = table[codes[i]];
}

void KeyCoder::read_all(std::int32_t* codes, int threads) const {
  const Chunks chunks(rows_, 0.5);
  parallel_for(chunks.count(), chunks.threads(threads), [&](int, std::int64_t chunk) {
    const std::int64_t first = chunks.begin(chunk), count = chunks.end(chunk) - first;
    read(first, count, codes + first);
    checkpoint(count);
  });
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
  if (codes_.empty()) {
    codes_.resize(places_ + 1);
    std::iota(codes_.begin(), codes_.end(), kMissing);
  }
  for (std::int32_t& code : codes_) {
    if (code != kMissing) code = codes[code];
  }
}

template <class Integer>
void join_codes(const KeyCoder& outer, const KeyCoder& inner, Integer* joint, int threads) {
  const Chunks chunks(outer.rows(), 1);
  const Integer count = inner.count();
  parallel_for(chunks.count(), chunks.threads(threads), [&](int, std::int64_t chunk) {
    for (std::int64_t first = chunks.begin(chunk); first < chunks.end(chunk); first += kBlock) {
      const std::int64_t size = std::min<std::int64_t>(kBlock, chunks.end(chunk) - first);
      std::int32_t a[kBlock], b[kBlock];
      outer.read(first, size, a);
      inner.read(first, size, b);
      // The shift gives kMissing, which is all ones, if either code is negative.
      for (int i = 0; i < size; ++i) joint[first + i] = (a[i] * count + b[i]) | (a[i] | b[i]) >> 31;
      checkpoint(10 * size);
    }
  });
}
template void join_codes(const KeyCoder&, const KeyCoder&, std::int32_t*, int);
template void join_codes(const KeyCoder&, const KeyCoder&, std::int64_t*, int);

}  // namespace gramian
