#include "gramian/keys/text_table.hpp"

#include <numeric>

#include "gramian/keys/long_loop.hpp"
#include "gramian/keys/radix_sort.hpp"

namespace gramian {
namespace {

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

}  // namespace

void TextTable::make_room(std::size_t size) {
  const std::size_t usual = std::size_t{1024} << std::min<std::size_t>(copies_.size(), 14);
  room_ = copies_.emplace_back(std::max(size + 1, usual));
}

int TextTable::first_unlike(const Text* texts, const std::int32_t* codes, int begin,
                            int end) const {
  const Text* const kept = texts_.data();
  constexpr int kAhead = 16;
  for (int i = begin; i < end; ++i) {
    if (i + 2 * kAhead < end) {
      __builtin_prefetch(kept + codes[i + 2 * kAhead]);
      if (texts[i].size > 16) {
        const Text& soon = kept[codes[i + kAhead]];
        __builtin_prefetch(soon.data);
        __builtin_prefetch(soon.data + soon.size);
      }
    }
    if (!(kept[codes[i]] == texts[i])) return i;
  }
  return end;
}

// The first table takes in the strings of the others.
Ranks TextTable::rank(std::span<TextTable> tables, int threads) {
  TextTable& all = tables[0];
  std::size_t total = 0, done = all.texts_.size();
  for (const TextTable& table : tables) total += table.texts_.size();
  Array<std::int32_t> codes(total);
  std::iota(codes.begin(), codes.begin() + done, 0);
  for (TextTable& more : tables.subspan(1)) more.table_ = {};
  for (TextTable& more : tables.subspan(1)) {
    for (std::size_t k = 0; k < more.texts_.size(); k += kBlock) {
      const auto count = static_cast<int>(std::min<std::size_t>(kBlock, more.texts_.size() - k));
      all.add(&more.texts_[k], count, &codes[done + k], [](int) {});
    }
    done += more.texts_.size();
    more = {};
  }
  all.table_ = {};
  Array<Tagged> order(all.texts_.size());
  long_loop(order.size(), [&](std::int64_t code) { order[code].tag = code; });
  sort_by_text(order, all.texts_, common_prefix(all.texts_), threads);
  all = {};
  const Array<std::int32_t> ranks = ranks_of(order);
  long_loop(total, [&](std::size_t k) { codes[k] = ranks[codes[k]]; });
  return {static_cast<std::int32_t>(order.size()), std::move(codes)};
}

}  // namespace gramian
