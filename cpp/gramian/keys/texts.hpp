// Numbers the distinct strings of a column, in the order of their bytes.
#pragma once

#include <span>

#include "gramian/input/column.hpp"

namespace gramian {

// Consecutive strings in one of Arrow's layouts, or NumPy's.
struct TextSegment {
  enum class Layout {
    offsets32,  // An entry is where a string starts in buffers[0]; the next, where it ends.
    offsets64,
    views,  // An entry is a length and either up to 12 bytes, or a place in one of `buffers`.
    padded  // An entry is the string, of `size` bytes.
  };

  Layout layout;
  Segment entries;
  const void* const* buffers = nullptr;
  std::size_t size = 0;
};

// Writes a code for each row, and -1 where the segment's mask is a bitmap with a zero.
// Throws std::invalid_argument for more strings than an int32 can number.
void number_texts(std::span<const TextSegment> segments, std::int32_t* codes, int threads);

}  // namespace gramian
