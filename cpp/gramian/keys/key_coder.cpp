#include "gramian/keys/key_coder.hpp"

#include <stdexcept>

#include "gramian/input/chunks.hpp"
#include "gramian/keys/ordinals.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

constexpr int kBlock = 512;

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

}  // namespace

KeyCoder::KeyCoder(Column column, std::int64_t rows, int threads)
    : column_(std::move(column)), rows_(rows), first_missing_(rows) {
  const std::uint64_t greatest = survey(threads);
  if (greatest < least_) return;
  const auto modest = std::min<std::uint64_t>(std::clamp<std::int64_t>(1 << 22, rows, 8 * rows),
                                              std::numeric_limits<std::int32_t>::max() - 1);
  if (greatest - least_ < modest) {
    span_ = greatest - least_ + 1;
    number_densely(threads);
  } else {
    number_by_hashing(threads);
  }
}

// Finds the least key, the first missing one and whether they are sorted. Returns the greatest.
std::uint64_t KeyCoder::survey(int threads) {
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
              ordinal_kernels().extend(extent, ordinals, count);
            },
            [&](std::int64_t row) { missing = std::min(missing, row); });
        return std::pair(extent, missing);
      },
      [&](const std::pair<Extent, std::int64_t>& found) {
        const auto& [next, missing] = found;
        all = {std::min(all.least, next.least), std::max(all.greatest, next.greatest),
               all.sorted && next.sorted && next.least >= all.greatest};
        first_missing_ = std::min(first_missing_, missing);
      });
  least_ = all.least;
  sorted_ = all.sorted && first_missing_ == rows_;
  return all.greatest;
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
      ordinal_kernels().offset(ordinals, count, least_, span_, places);
      const std::int64_t from_end = rows_ - first;
      for (int i = 0; i < count; ++i) table[places[i]] = std::max(table[places[i]], from_end - i);
    };
    for_each_run(column_, chunks.begin(chunk), chunks.end(chunk), mark, ignore);
  });
  dense_ = Zeros<std::int32_t>(span_ + 1);
  for (std::int64_t k = 1; k <= span; ++k) {
    if (k % kBlock == 0) checkpoint(4 * kBlock);
    std::int64_t from_end = 0;
    for (const auto& table : tables) from_end = std::max(from_end, table.data()[k]);
    if (from_end == 0) continue;
    first_rows_.push_back(rows_ - from_end);
    dense_.data()[k] = count();
  }
  consecutive_ = count() == span;
}

void KeyCoder::number_by_hashing(int threads) {
  using Entry = KeyTable::Entry;
  const Chunks chunks(rows_, 3);
  std::vector<KeyTable> seen(chunks.threads(threads));
  // A worker takes its chunks in ascending order, so its table keeps its first row of each key.
  parallel_for(chunks.count(), std::ssize(seen), [&](int worker, std::int64_t chunk) {
    const auto insert = [&](std::int64_t first, const std::uint64_t* ordinals, int count) {
      for (int i = 0; i < count; ++i) seen[worker].insert(ordinals[i], first + i + 1);
    };
    for_each_run(column_, chunks.begin(chunk), chunks.end(chunk), insert, ignore);
  });
  const auto before = [](const Entry& a, const Entry& b) {
    return a.key != b.key ? a.key < b.key : a.value < b.value;
  };
  parallel_for(std::ssize(seen), std::ssize(seen), [&](int, std::int64_t worker) {
    std::vector<Entry>& entries = seen[worker].entries();
    std::erase_if(entries, [](const Entry& entry) { return entry.value == 0; });
    sort_interruptibly(entries, before);
  });
  std::vector<Entry> all;
  for (KeyTable& table : seen) {
    const auto middle = all.insert(all.end(), table.entries().begin(), table.entries().end());
    std::inplace_merge(all.begin(), middle, all.end(), before);
    all.erase(std::ranges::unique(all, {}, &Entry::key).begin(), all.end());
    table = KeyTable();
    checkpoint(100 * std::ssize(all));
  }
  if (all.size() >= std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("there are more than 2 billion distinct keys");
  }
  hashed_ = KeyTable(all.size());
  for (const Entry& entry : all) {
    checkpoint(100);
    first_rows_.push_back(entry.value - 1);
    hashed_.insert(entry.key, count());
  }
}

void KeyCoder::read(std::int64_t first, std::int64_t count, std::int32_t* codes) const {
  const auto look_up = [&](std::int64_t row, const std::uint64_t* ordinals, int size) {
    std::int32_t* const out = codes + (row - first);
    if (span_ == 0) {
      for (int i = 0; i < size; ++i)
        out[i] = static_cast<std::int32_t>(hashed_.find(ordinals[i])) - 1;
      return;
    }
    ordinal_kernels().offset(ordinals, size, least_, span_, out);
    const std::int32_t* const table = dense_.data() + 1;
    for (int i = 0; i < size && !consecutive_; ++i) out[i] = table[out[i]] - 1;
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
  const auto replace = [&](auto& value) {
    if (value != 0) value = codes[value - 1] + 1;
  };
  if (span_ > 0) std::for_each_n(dense_.data() + 1, span_, replace);
  consecutive_ = false;
  // A hashed key that becomes missing must go, or it would end the probes that pass over it.
  KeyTable kept(span_ == 0 ? codes.size() : 0);
  for (KeyTable::Entry entry : hashed_.entries()) {
    replace(entry.value);
    if (entry.value != 0) kept.insert(entry.key, entry.value);
  }
  hashed_ = std::move(kept);
}

}  // namespace gramian
