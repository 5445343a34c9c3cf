// Each thread numbers the strings that it meets. The tables are then joined and sorted, and the
// rows renumbered, so that the codes do not depend on the threads.
#include "gramian/keys/texts.hpp"

#include <cstring>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <string_view>

#include "gramian/input/chunks.hpp"
#include "gramian/keys/key_table.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

using Layout = TextSegment::Layout;

constexpr int kBlock = 256;

// A string with its first and last bytes at hand. They are all of it, up to a size of 16.
struct Text {
  std::uint64_t head, tail;
  const std::byte* data;
  std::size_t size;

  std::string_view view() const { return {reinterpret_cast<const char*>(data), size}; }

  bool operator==(const Text& other) const {
    return ((head ^ other.head) | (tail ^ other.tail) | (size ^ other.size)) == 0 &&
           (size <= 16 || std::memcmp(data + 8, other.data + 8, size - 16) == 0);
  }

  std::uint64_t hash() const {
    std::uint64_t mixed = head * 0xd6e8feb86659fd93 + size;  // Any large odd factor.
    for (std::size_t i = 8; i + 8 < size; i += 8) {
      mixed = scramble(mixed ^ read<std::uint64_t>(data + i));
    }
    return scramble(mixed ^ tail);
  }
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

// Open addressing with linear probing. Slots are small, so the table can be sparse enough for
// the first probe to be the last nearly always.
class TextTable {
 public:
  std::int32_t code_of(const Text& text, std::uint64_t hash) {
    std::size_t i = hash >> shift_;
    for (; slots_[i] >= 0; i = (i + 1) & (slots_.size() - 1)) {
      if (texts[slots_[i]] == text) return slots_[i];
    }
    return insert(text, i);
  }

  std::vector<Text> texts;

 private:
  [[gnu::noinline]] std::int32_t insert(const Text& text, std::size_t slot) {
    if (texts.size() >= std::numeric_limits<std::int32_t>::max()) {
      throw std::invalid_argument("there are more than 2 billion distinct keys");
    }
    const std::int32_t code = slots_[slot] = static_cast<std::int32_t>(texts.size());
    texts.push_back(text);
    if (6 * texts.size() <= slots_.size()) return code;
    slots_.assign(2 * slots_.size(), -1);
    --shift_;
    for (std::int32_t k = 0; k <= code; ++k) {
      if (k % kBlock == 0) checkpoint(100 * kBlock);
      std::size_t i = texts[k].hash() >> shift_;
      while (slots_[i] >= 0) i = (i + 1) & (slots_.size() - 1);
      slots_[i] = k;
    }
    return code;
  }

  std::vector<std::int32_t> slots_ = std::vector<std::int32_t>(256, -1);
  int shift_ = 64 - 8;
};

template <Layout kLayout>
void number_rows(const TextSegment& segment, const Segment& rows, TextTable& table,
                 std::int32_t* codes) {
  for (std::int64_t i = 0; i < rows.end - rows.begin; ++i) {
    if (i % kBlock == 0) checkpoint(100 * kBlock);
    if (rows.mask.data && !rows.mask.bit(i)) {
      codes[rows.begin + i] = -1;
      continue;
    }
    const Text text = text_at<kLayout>(segment, rows.values.data + i * rows.values.stride);
    codes[rows.begin + i] = table.code_of(text, text.hash());
  }
}

// For each table, the places of its strings among those of all the tables, from entry 1 on.
// Entry 0 is -1. It adds the other tables' strings to the first.
std::vector<std::vector<std::int32_t>> places_in_order(std::vector<TextTable>& tables) {
  std::vector<std::vector<std::int32_t>> places(tables.size(), {-1});
  for (std::size_t t = 0; t < tables.size(); ++t) {
    for (const Text& text : tables[t].texts) {
      checkpoint(100);
      places[t].push_back(tables[0].code_of(text, text.hash()));
    }
  }
  // The first eight bytes as a big-endian number settle most comparisons without a look at the
  // rest.
  const std::vector<Text>& all = tables[0].texts;
  std::vector<std::pair<std::uint64_t, std::int32_t>> order(all.size());
  for (std::int32_t k = 0; k < std::ssize(all); ++k) {
    checkpoint(100);
    std::uint64_t prefix = 0;
    for (std::size_t i = 0; i < 8; ++i) {
      prefix = prefix << 8 | (i < all[k].size ? std::to_integer<unsigned>(all[k].data[i]) : 0);
    }
    order[k] = {prefix, k};
  }
  sort_interruptibly(order, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : all[a.second].view() < all[b.second].view();
  });
  std::vector<std::int32_t> ranks(all.size());
  for (std::int32_t rank = 0; const auto& entry : order) ranks[entry.second] = rank++;
  for (auto& codes : places) {
    for (std::int32_t& code : std::span(codes).subspan(1)) code = ranks[code];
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
  const auto places = places_in_order(tables);
  parallel_for(chunks.count(), std::ssize(tables), [&](int, std::int64_t chunk) {
    const std::int32_t* const place = places[workers[chunk]].data() + 1;
    const std::int64_t begin = chunks.begin(chunk), end = chunks.end(chunk);
    for (std::int64_t row = begin; row < end; ++row) codes[row] = place[codes[row]];
    checkpoint(10 * (end - begin));
  });
}

}  // namespace gramian
