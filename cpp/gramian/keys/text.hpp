#pragma once

#include <algorithm>
#include <bit>
#include <string_view>

#include "gramian/input/column.hpp"

namespace gramian {

// A string with its first and last bytes at hand. They are all of it, up to a size of 16.
struct Text {
  std::uint64_t head, tail;
  const std::byte* data;  // Null for a missing one.
  std::size_t size;

  void assign(const void* bytes, std::size_t length) {
    data = static_cast<const std::byte*>(bytes);
    size = length;
    if (length < 4) {
      const auto at = [&](std::size_t i) { return std::to_integer<std::uint64_t>(data[i]); };
      head = length > 0 ? at(0) | at(length / 2) << 8 | at(length - 1) << 16 : 0;
      tail = 0;
      return;
    }
    // Halves that overlap in a short string spare a branch on its size.
    const std::size_t apart = length >= 8 ? 4 : 0;
    const auto halves = [&](const std::byte* at) {
      return read<std::uint32_t>(at) | std::uint64_t{read<std::uint32_t>(at + apart)} << 32;
    };
    const std::uint64_t first = halves(data), last = halves(data + length - 4 - apart);
    head = first;
    tail = last;
  }

  std::string_view view() const { return {reinterpret_cast<const char*>(data), size}; }
  std::uint64_t word(std::size_t offset) const { return read<std::uint64_t>(data + offset); }

  // Calls visit(i, j) with the offsets of pairs of words that cover what the ends leave out.
  template <class Visit>
  void for_middle(Visit visit) const {
    for (std::size_t i = 8; i + 8 < size; i += 16) visit(i, std::min(i + 8, size - 8));
  }

  bool operator==(const Text& other) const {
    std::uint64_t differ = (head ^ other.head) | (tail ^ other.tail) | (size ^ other.size);
    if (differ != 0) return false;
    for_middle([&](std::size_t i, std::size_t j) {
      differ |= (word(i) ^ other.word(i)) | (word(j) ^ other.word(j));
      asm("" : "+r"(differ));  // The loop is too short to gain from being vectorised.
    });
    return differ == 0;
  }

  std::uint64_t digest() const {
    constexpr std::uint64_t kOdd = 0xd6e8feb86659fd93;
    std::uint64_t mixed = head * kOdd + size;
    for_middle([&](std::size_t i, std::size_t j) {
      mixed = (std::rotl(mixed, 29) ^ word(i)) * kOdd;
      mixed = (std::rotl(mixed, 29) ^ word(j)) * kOdd;
    });
    return mixed ^ tail;
  }
};

}  // namespace gramian
