// Each thread numbers the strings that it meets. The tables are then joined and sorted, and the
// rows renumbered, so that the codes do not depend on the threads.
#include "gramian/keys/texts.hpp"

#include <bit>
#include <numeric>
#include <string_view>

#include "gramian/input/chunks.hpp"
#include "gramian/keys/key_table.hpp"
#include "gramian/keys/long_loop.hpp"
#include "gramian/keys/radix_sort.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

using Layout = TextSegment::Layout;

// A string with its first and last bytes at hand. They are all of it, up to a size of 16.
struct Text {
  std::uint64_t head, tail;
  const std::byte* data;
  std::size_t size;

  std::string_view view() const { return {reinterpret_cast<const char*>(data), size}; }

  bool operator==(const Text& other) const {
    std::uint64_t differ = (head ^ other.head) | (tail ^ other.tail) | (size ^ other.size);
    if (differ != 0) return false;
    for (std::size_t i = 8; i + 8 < size; i += 8) differ |= word(i) ^ other.word(i);
    return differ == 0;
  }

  std::uint64_t word(std::size_t offset) const { return read<std::uint64_t>(data + offset); }

  std::uint64_t digest() const {
    constexpr std::uint64_t kOdd = 0xd6e8feb86659fd93;
    std::uint64_t mixed = head * kOdd + size;
    for (std::size_t i = 8; i + 8 < size; i += 8) mixed = (std::rotl(mixed, 29) ^ word(i)) * kOdd;
    return mixed ^ tail;
  }
};

// Numbers strings by their digests. One whose digest another has taken tries the next number.
class alignas(64) TextTable {
 public:
  static constexpr int kBlock = 256;

  // In the order of their codes.
  std::span<const Text> texts() const { return texts_; }

  // For count <= kBlock strings.
  void add(const Text* texts, int count, std::int32_t* codes) {
    std::uint64_t digests[kBlock] = {};
    for (int i = 0; i < count; ++i) digests[i] = texts[i].digest();
    table_.add(digests, count, codes, [&](int i) { texts_.push_back(texts[i]); });
    for (int i = 0; i < count; ++i) {
      if (!(texts_[codes[i]] == texts[i])) codes[i] = add_collided(texts[i]);
    }
    checkpoint(100 * kBlock);
  }

 private:
  [[gnu::noinline]] std::int32_t add_collided(const Text& text) {
    for (std::uint64_t digest = text.digest() + 1;; ++digest) {
      const std::int32_t code = table_.add(digest, [&] { texts_.push_back(text); });
      if (texts_[code] == text) return code;
      checkpoint(100);
    }
  }

  KeyTable table_;
  Array<Text> texts_;
};

Text text_of(const std::byte* data, std::size_t size) {
  const auto ends = [&]<class T>(T) {
    return Text{read<T>(data), read<T>(data + size - sizeof(T)), data, size};
  };
  if (size >= 8) return ends(std::uint64_t{});
  if (size >= 4) return ends(std::uint32_t{});
  if (size >= 2) return ends(std::uint16_t{});
  return size == 1 ? ends(std::uint8_t{}) : Text{0, 0, data, 0};
}

template <Layout kLayout>
Text text_at(const TextSegment& segment, const std::byte* entry) {
  const auto buffer = [&](int i) { return static_cast<const std::byte*>(segment.buffers[i]); };
  if constexpr (kLayout == Layout::padded) {
    return text_of(entry, segment.size);
  } else if constexpr (kLayout == Layout::views) {
    const auto field = [&](int i) { return read<std::uint32_t>(entry + 4 * i); };
    if (field(0) > 12) return text_of(buffer(field(2)) + field(3), field(0));
    // Arrow pads it with zeros, so no branch on its size is needed.
    return {read<std::uint64_t>(entry), read<std::uint64_t>(entry + 8), entry + 4, field(0)};
  } else {
    using Offset = std::conditional_t<kLayout == Layout::offsets32, std::int32_t, std::int64_t>;
    const Offset begin = read<Offset>(entry);
    return text_of(buffer(0) + begin, read<Offset>(entry + sizeof(Offset)) - begin);
  }
}

template <Layout kLayout>
void number_rows(const TextSegment& segment, const Segment& rows, TextTable& table,
                 std::int32_t* codes) {
  constexpr int kBlock = TextTable::kBlock;
  Text texts[kBlock];
  for (std::int64_t first = rows.begin; first < rows.end; first += kBlock) {
    const Segment part = rows.part(first, std::min(first + kBlock, rows.end));
    const auto size = static_cast<int>(part.end - first);
    const auto present = [&](int i) { return !part.mask.data || part.mask.bit(i); };
    const std::ptrdiff_t ahead = first + 2 * kBlock <= rows.end ? kBlock * part.values.stride : 0;
    int count = 0;
    for (int i = 0; i < size; ++i) {
      const std::byte* const entry = part.values.data + i * part.values.stride;
      // The next block is read after other work, by when it can be in the cache.
      __builtin_prefetch(entry + ahead);
      if (present(i)) texts[count++] = text_at<kLayout>(segment, entry);
    }
    std::int32_t* const out = codes + first;
    table.add(texts, count, out);
    for (int i = size - 1; i >= count; --i) out[i] = present(i) ? out[--count] : -1;
  }
}

// Seven bytes from `offset` on as a big-endian number, whose last byte says how many there were.
std::uint64_t digits(const Text& text, std::size_t offset) {
  if (text.size - offset >= 8) {
    const bool swap = std::endian::native == std::endian::little;
    return read<std::uint64_t>(text.data + offset, swap) >> 8 << 8 | 7;
  }
  std::uint64_t key = text.size - offset;
  for (std::size_t i = offset; i < text.size; ++i) {
    key |= std::to_integer<std::uint64_t>(text.data[i]) << (56 - 8 * (i - offset));
  }
  return key;
}

// Sorts codes, which are the tags, by their strings, which agree before `offset`.
void sort_by_text(std::span<Tagged> order, std::span<const Text> texts, std::size_t offset,
                  int threads) {
  std::vector<std::pair<std::span<Tagged>, std::size_t>> ties{{order, offset}};
  while (!ties.empty()) {
    const std::span<Tagged> tied = ties.back().first;
    const std::size_t from = ties.back().second;
    ties.pop_back();
    for (const Tagged& item : tied) __builtin_prefetch(texts[item.tag].data + from);
    long_loop(tied.size(), [&](std::size_t i) { tied[i].key = digits(texts[tied[i].tag], from); });
    radix_sort(tied, threads);
    checkpoint(100 * std::ssize(tied));
    for (std::size_t begin = 0, end = 0; begin < tied.size(); begin = end) {
      while (end < tied.size() && tied[end].key == tied[begin].key) ++end;
      if (end > begin + 1) ties.emplace_back(tied.subspan(begin, end - begin), from + 7);
    }
  }
}

// The bytes with which all the strings begin, as identifiers often do.
std::size_t common_prefix(std::span<const Text> texts) {
  if (texts.empty()) return 0;
  std::string_view prefix = texts[0].view();
  for (std::size_t k = 1; k < texts.size() && !prefix.empty(); ++k) {
    const auto end = std::ranges::mismatch(prefix, texts[k].view()).in1;
    prefix = prefix.substr(0, end - prefix.begin());
  }
  return prefix.size();
}

// For each table, the places of its strings among those of all the tables, from entry 1 on.
// Entry 0 is -1. It adds the other tables' strings to the first.
std::vector<std::vector<std::int32_t>> places_in_order(std::vector<TextTable>& tables,
                                                       int threads) {
  std::vector<std::vector<std::int32_t>> places(tables.size());
  for (std::size_t t = 0; t < tables.size(); ++t) {
    const std::span<const Text> texts = tables[t].texts();
    places[t].resize(1 + texts.size());
    std::iota(places[t].begin(), places[t].end(), -1);
    for (std::size_t k = 0; t > 0 && k < texts.size(); k += TextTable::kBlock) {
      const auto size = std::min<std::size_t>(TextTable::kBlock, texts.size() - k);
      tables[0].add(&texts[k], static_cast<int>(size), &places[t][1 + k]);
    }
  }
  const std::span<const Text> all = tables[0].texts();
  Array<Tagged> order(all.size());
  long_loop(order.size(), [&](std::int64_t code) { order[code].tag = code; });
  sort_by_text(order, all, common_prefix(all), threads);
  const Array<std::int32_t> ranks = ranks_of(order);
  for (auto& codes : places) {
    long_loop(codes.size() - 1, [&](std::size_t k) { codes[1 + k] = ranks[codes[1 + k]]; });
  }
  return places;
}

}  // namespace

void number_texts(std::span<const TextSegment> segments, std::int32_t* codes, int threads) {
  constexpr decltype(&number_rows<Layout::views>) kByLayout[]{
      number_rows<Layout::offsets32>, number_rows<Layout::offsets64>, number_rows<Layout::views>,
      number_rows<Layout::padded>};
  if (segments.empty()) return;
  const Chunks chunks(segments.back().entries.end, 5);
  std::vector<TextTable> tables(chunks.threads(threads));
  std::vector<int> workers(chunks.count());
  parallel_for(chunks.count(), std::ssize(tables), [&](int worker, std::int64_t chunk) {
    workers[chunk] = worker;
    const std::int64_t begin = chunks.begin(chunk), end = chunks.end(chunk);
    auto segment = std::ranges::partition_point(
        segments, [&](const TextSegment& s) { return s.entries.end <= begin; });
    for (; segment != segments.end() && segment->entries.begin < end; ++segment) {
      const Segment& all = segment->entries;
      kByLayout[static_cast<int>(segment->layout)](
          *segment, all.part(std::max(begin, all.begin), std::min(end, all.end)), tables[worker],
          codes);
    }
  });
  const auto places = places_in_order(tables, threads);
  parallel_for(chunks.count(), std::ssize(tables), [&](int, std::int64_t chunk) {
    const std::int32_t* const place = places[workers[chunk]].data() + 1;
    const std::int64_t begin = chunks.begin(chunk), end = chunks.end(chunk);
    for (std::int64_t row = begin; row < end; ++row) codes[row] = place[codes[row]];
    checkpoint(10 * (end - begin));
  });
}

}  // namespace gramian
