#include "gramian/keys/key_coder.hpp"

#include <stdexcept>

#include "gramian/input/chunks.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

constexpr int kBlock = 512;
constexpr std::uint64_t kSign = std::uint64_t{1} << 63;

// An unsigned integer that sorts as the value does.
template <class T>
std::uint64_t ordinal(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);  // -0 becomes 0.
    return bits & kSign ? ~bits : bits | kSign;
  } else {
    return static_cast<std::uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

template <class T, class Visit>
GRAMIAN_INLINE void visit_integers(const Segment& part, Visit& visit) {
  const Strided from = part.values;
  const std::int64_t begin = part.begin, count = part.end - begin;
  for (std::int64_t i = 0; i < count; ++i) {
    visit(begin + i, ordinal(read<T>(from.data + i * from.stride)));
  }
}

template <class Visit, class Miss>
void visit_any(const Column& column, const Segment& part, Visit& visit, Miss& miss) {
  double hi[kBlock], lo[kBlock];
  column.read_exactly(part, hi, lo);
  apply_mask(part, hi);
  const auto visit_all = [&](auto key) {
    for (std::int64_t i = 0; i < part.end - part.begin; ++i) {
      hi[i] == hi[i] ? visit(part.begin + i, key(i)) : miss(part.begin + i);
    }
  };
  const bool native = visit_native(column.type, [&]<class T>(T) {
    visit_all([&](std::int64_t i) {
      return ordinal(read<T>(part.values.data + i * part.values.stride, column.swapped));
    });
  });
  if (native) return;
  visit_all([&](std::int64_t i) {
    return column.type == Type::bit ? static_cast<std::uint64_t>(hi[i]) : ordinal(hi[i]);
  });
}

// Calls visit(row, ordinal) or miss(row) for each row of [begin, end), in order.
template <class Visit, class Miss>
void for_each_key(const Column& column, std::int64_t begin, std::int64_t end, Visit visit,
                  Miss miss) {
  for (std::int64_t first = begin; first < end; first += kBlock) {
    checkpoint(100 * kBlock);
    column.for_each_segment(first, std::min(end, first + kBlock), [&](const Segment& part) {
      const bool plain =
          !part.mask.data && !column.swapped && column.type >= Type::i8 && column.type <= Type::u64;
      if (!plain) return visit_any(column, part, visit, miss);
      visit_native(column.type, [&]<class T>(T) {
        if constexpr (std::is_integral_v<T>) visit_integers<T>(part, visit);
      });
    });
  }
}

void ignore(std::int64_t) {}

void check_count(std::size_t keys) {
  if (keys >= std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("there are more than 2 billion distinct keys");
  }
}

}  // namespace

KeyCoder::KeyCoder(Column column, std::int64_t rows, int threads)
    : column_(std::move(column)), rows_(rows), first_missing_(rows) {
  const std::uint64_t greatest = survey(threads);
  if (greatest < least_) return;
  if (greatest - least_ <
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(1 << 22, rows, 8 * rows))) {
    span_ = greatest - least_ + 1;
    number_densely(threads);
  } else {
    number_by_hashing(threads);
  }
}

// Finds the least key, the first missing one and whether they are sorted. Returns the greatest.
std::uint64_t KeyCoder::survey(int threads) {
  struct Found {
    std::uint64_t least, greatest;
    std::int64_t missing;
    bool sorted;
  };
  const Found nothing{~std::uint64_t{0}, 0, rows_, true};
  Found all = nothing;
  const Chunks chunks(rows_, 0.5);
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        Found found = nothing;
        for_each_key(
            column_, chunks.begin(chunk), chunks.end(chunk),
            [&](std::int64_t, std::uint64_t key) {
              found.sorted &= key >= found.greatest;
              found.least = std::min(found.least, key);
              found.greatest = std::max(found.greatest, key);
            },
            [&](std::int64_t row) { found.missing = std::min(found.missing, row); });
        return found;
      },
      [&](const Found& next) {
        all = {std::min(all.least, next.least), std::max(all.greatest, next.greatest),
               std::min(all.missing, next.missing),
               all.sorted && next.sorted && next.least >= all.greatest};
      });
  least_ = all.least;
  first_missing_ = all.missing;
  sorted_ = all.sorted && all.missing == rows_;
  return all.greatest;
}

void KeyCoder::number_densely(int threads) {
  // Counted from the end, so that the first row is the greatest and 0 is none.
  const Zeros<std::int64_t> from_end(span_);
  const Chunks chunks(rows_, 0.7);
  parallel_for(chunks.count(), chunks.threads(threads), [&](int, std::int64_t chunk) {
    const auto mark = [table = from_end.data(), least = least_, rows = rows_](std::int64_t row,
                                                                              std::uint64_t key) {
      std::int64_t* const entry = table + (key - least);
      std::int64_t known = __atomic_load_n(entry, __ATOMIC_RELAXED);
      while (known < rows - row &&
             !__atomic_compare_exchange_n(entry, &known, rows - row, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED)) {
      }
    };
    for_each_key(column_, chunks.begin(chunk), chunks.end(chunk), mark, ignore);
  });
  dense_ = Zeros<std::int32_t>(span_);
  for (std::uint64_t k = 0; k < span_; ++k) {
    if (k % kBlock == 0) checkpoint(4 * kBlock);
    if (from_end.data()[k] == 0) continue;
    first_rows_.push_back(rows_ - from_end.data()[k]);
    check_count(first_rows_.size());
    dense_.data()[k] = count();
  }
}

void KeyCoder::number_by_hashing(int threads) {
  using Entry = KeyTable::Entry;
  const Chunks chunks(rows_, 3);
  std::vector<KeyTable> seen(chunks.threads(threads));
  // A worker takes its chunks in ascending order, so its table keeps its first row of each key.
  parallel_for(chunks.count(), std::ssize(seen), [&](int worker, std::int64_t chunk) {
    for_each_key(
        column_, chunks.begin(chunk), chunks.end(chunk),
        [&table = seen[worker]](std::int64_t row, std::uint64_t key) {
          table.insert(key, row + 1);
        },
        ignore);
  });
  const auto before = [](const Entry& a, const Entry& b) {
    return a.key != b.key ? a.key < b.key : a.value < b.value;
  };
  parallel_for(std::ssize(seen), std::ssize(seen), [&](int, std::int64_t worker) {
    std::vector<Entry>& entries = seen[worker].entries();
    std::erase_if(entries, [](const Entry& entry) { return entry.value == 0; });
    unsigned calls = 0;
    std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
      if (++calls % kBlock == 0) checkpoint(100 * kBlock);
      return before(a, b);
    });
  });
  std::vector<Entry> all;
  for (KeyTable& table : seen) {
    const auto middle = all.insert(all.end(), table.entries().begin(), table.entries().end());
    std::inplace_merge(all.begin(), middle, all.end(), before);
    all.erase(std::ranges::unique(all, {}, &Entry::key).begin(), all.end());
    table = KeyTable();
    checkpoint(100 * std::ssize(all));
  }
  check_count(all.size());
  hashed_ = KeyTable(all.size());
  for (const Entry& entry : all) {
    checkpoint(100);
    first_rows_.push_back(entry.value - 1);
    hashed_.insert(entry.key, count());
  }
}

void KeyCoder::read(std::int64_t first, std::int64_t count, std::int32_t* codes) const {
  const auto look_up = [&](auto find) {
    for_each_key(
        column_, first, first + count,
        [=](std::int64_t row, std::uint64_t key) {
          codes[row - first] = static_cast<std::int32_t>(find(key)) - 1;
        },
        [=](std::int64_t row) { codes[row - first] = kMissing; });
  };
  if (span_ == 0) return look_up([this](std::uint64_t key) { return hashed_.find(key); });
  look_up([table = dense_.data(), least = least_, span = span_](std::uint64_t key) {
    return key - least < span ? table[key - least] : 0;  // Another thread may write to the keys.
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
  const auto replace = [&](auto& value) {
    if (value != 0) value = codes[value - 1] + 1;
  };
  std::for_each(dense_.data(), dense_.data() + span_, replace);
  // A hashed key that becomes missing must go, or it would end the probes that pass over it.
  KeyTable kept(span_ == 0 ? codes.size() : 0);
  for (KeyTable::Entry entry : hashed_.entries()) {
    replace(entry.value);
    if (entry.value != 0) kept.insert(entry.key, entry.value);
  }
  hashed_ = std::move(kept);
}

}  // namespace gramian
