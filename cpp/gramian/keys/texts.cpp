#include "gramian/keys/texts.hpp"

#include "gramian/keys/text_table.hpp"

namespace gramian {
namespace {

using Layout = TextSegment::Layout;
using Notes = Numberer::Notes;

constexpr int kTextBlock = TextTable::kBlock;
constexpr double kRowCost = 5;

// The rows from `first` on, at most kTextBlock. It moves those that are present to the front.
void number_block(std::int64_t first, std::span<Text> texts, bool complete, TextTable& table,
                  Notes& notes, std::int32_t* codes) {
  const int size = static_cast<int>(texts.size());
  std::int32_t* const out = codes + first;
  int rows[kTextBlock], count = complete ? size : 0;
  for (int i = count; i < size; ++i) {
    if (!texts[i].data) notes.miss(first + i);
    rows[count] = i;
    texts[count] = texts[i];
    count += texts[i].data != nullptr;
  }
  table.add(texts.data(), count, out,
            [&](int k) { notes.first_rows.push_back(first + (complete ? k : rows[k])); });
  for (int i = size - 1; i >= count; --i) {
    out[i] = count > 0 && rows[count - 1] == i ? out[--count] : -1;
  }
}

template <Layout kLayout>
void read_text(const TextSegment& segment, const std::byte* entry, Text& text) {
  const auto buffer = [&](int i) { return static_cast<const std::byte*>(segment.buffers[i]); };
  if constexpr (kLayout == Layout::padded) {
    text.assign(entry, segment.size);
  } else if constexpr (kLayout == Layout::views) {
    const auto field = [&](int i) { return read<std::uint32_t>(entry + 4 * i); };
    if (field(0) <= 12) {  // Arrow pads it with zeros, so no branch on its size is needed.
      text = {read<std::uint64_t>(entry), read<std::uint64_t>(entry + 8), entry + 4, field(0)};
      return;
    }
    text.assign(buffer(field(2)) + field(3), field(0));
  } else {
    using Offset = std::conditional_t<kLayout == Layout::offsets32, std::int32_t, std::int64_t>;
    const Offset begin = read<Offset>(entry);
    const std::size_t size = read<Offset>(entry + sizeof(Offset)) - begin;
    text.assign(size > 0 ? buffer(0) + begin : entry, size);  // An empty buffer may be null.
  }
  // The next block is read after other work, by when it can be in the cache.
  const auto address = reinterpret_cast<std::uintptr_t>(text.data);
  __builtin_prefetch(reinterpret_cast<const void*>(address + kTextBlock * text.size));
}

template <Layout kLayout>
void number_rows(const TextSegment& segment, const Segment& rows, TextTable& table, Notes& notes,
                 std::int32_t* codes) {
  Text texts[kTextBlock];
  for (std::int64_t first = rows.begin; first < rows.end; first += kTextBlock) {
    const Segment part = rows.part(first, std::min(first + kTextBlock, rows.end));
    const auto size = static_cast<int>(part.end - first);
    const std::ptrdiff_t ahead =
        first + 2 * kTextBlock <= rows.end ? kTextBlock * part.values.stride : 0;
    bool complete = true;
    for (int i = 0; i < size; ++i) {
      const std::byte* const entry = part.values.data + i * part.values.stride;
      __builtin_prefetch(entry + ahead);
      if (!part.mask.data || part.mask.bit(i)) {
        read_text<kLayout>(segment, entry, texts[i]);
      } else {
        texts[i] = {};
        complete = false;
      }
    }
    number_block(first, std::span(texts, size), complete, table, notes, codes);
  }
}

}  // namespace

Numbering number_texts(std::span<const TextSegment> segments, int threads) {
  constexpr decltype(&number_rows<Layout::views>) kByLayout[]{
      number_rows<Layout::offsets32>, number_rows<Layout::offsets64>, number_rows<Layout::views>,
      number_rows<Layout::padded>};
  const std::int64_t rows = segments.empty() ? 0 : segments.back().entries.end;
  Numberer numberer(rows, kRowCost, threads, true);
  std::vector<TextTable> tables(numberer.tables());
  numberer.advance(rows, [&](int table, Notes& notes, std::int64_t begin, std::int64_t end) {
    auto segment = std::ranges::partition_point(
        segments, [&](const TextSegment& s) { return s.entries.end <= begin; });
    for (; segment != segments.end() && segment->entries.begin < end; ++segment) {
      const Segment& all = segment->entries;
      kByLayout[static_cast<int>(segment->layout)](
          *segment, all.part(std::max(begin, all.begin), std::min(end, all.end)), tables[table],
          notes, numberer.codes());
    }
  });
  return numberer.finish(TextTable::rank(tables, threads));
}

Numbering number_texts(std::int64_t rows, TextLender& lender, int threads) {
  constexpr std::int64_t kRowsInALoan = 1 << 19;
  Numberer numberer(rows, kRowCost, threads, true);
  std::vector<TextTable> tables(numberer.tables());
  const auto visit = [&](int table, Notes& notes, std::int64_t begin, std::int64_t end) {
    Text texts[kTextBlock];
    std::string scratch;
    for (std::int64_t first = begin; first < end; first += kTextBlock) {
      const std::span block(texts, std::min<std::int64_t>(kTextBlock, end - first));
      const bool complete = lender.read(first, block, scratch);
      number_block(first, block, complete, tables[table], notes, numberer.codes());
    }
  };
  std::optional<Numbering> numbering;
  for (bool more = true; more;) {
    lender.lend([&] { more = numberer.advance(kRowsInALoan, visit); });
    lender.between_loans([&] {
      checkpoint(kRowsInALoan);
      if (!more) numbering = numberer.finish(TextTable::rank(tables, threads));
    });
  }
  return std::move(*numbering);
}

}  // namespace gramian
