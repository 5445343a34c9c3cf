// Numbers strings as they first appear, and keeps a copy of each.
#pragma once

#include "gramian/base/interrupt.hpp"
#include "gramian/keys/key_table.hpp"
#include "gramian/keys/numberer.hpp"
#include "gramian/keys/text.hpp"

namespace gramian {

// A string is found by its digest. One whose digest another has taken tries the next number.
class alignas(64) TextTable {
 public:
  static constexpr int kBlock = 256;

  // For count <= kBlock strings, with fresh(i) if string i gets the next code.
  template <class Fresh>
  void add(const Text* texts, int count, std::int32_t* codes, Fresh fresh) {
    std::uint64_t digests[kBlock] = {};
    for (int i = 0; i < count; ++i) digests[i] = texts[i].digest();
    const auto take = [&](int i) {
      keep(texts[i]);
      fresh(i);
    };
    table_.add(digests, count, codes, take);
    for (int i = 0; (i = first_unlike(texts, codes, i, count)) < count;) {
      codes[i] = table_.add(++digests[i], [&] { take(i); });
      checkpoint(100);
    }
    checkpoint(100 * kBlock);
  }

  // In the order of the strings' bytes. It uses the tables up.
  static Ranks rank(std::span<TextTable> tables, int threads);

 private:
  void keep(Text text) {
    if (text.size >= room_.size()) make_room(text.size);
    std::copy_n(text.data, text.size, room_.data());
    text.data = room_.data();
    room_ = room_.subspan(text.size);
    if (texts_.size() == texts_.capacity()) texts_.reserve(4 * texts_.size());  // Fewer copies.
    texts_.push_back(text);
  }
  void make_room(std::size_t size);
  // The first i in [begin, end) whose string is not that of its code, or `end`.
  int first_unlike(const Text* texts, const std::int32_t* codes, int begin, int end) const;

  KeyTable table_;
  Array<Text> texts_;
  std::vector<Array<std::byte>> copies_;
  std::span<std::byte> room_;  // What is free of the last.
};

}  // namespace gramian
