// Numbers the distinct strings of a column, in the order of their bytes.
#pragma once

#include <span>
#include <string>

#include "gramian/input/column.hpp"
#include "gramian/keys/numberer.hpp"
#include "gramian/keys/text.hpp"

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

// Strings that stay where they are only for a short while at a time.
class TextLender {
 public:
  // Calls use(), during which any thread may read.
  virtual void lend(const std::function<void()>& use) = 0;
  // Calls work(), which reads none of them.
  virtual void between_loans(const std::function<void()>& work) = 0;
  // The rows from `first` on, which may lie in `scratch`. False if some are missing.
  virtual bool read(std::int64_t first, std::span<Text> texts, std::string& scratch) const = 0;

 protected:
  ~TextLender() = default;
};

// A row is missing where its segment's mask is a bitmap with a zero.
// Both throw std::invalid_argument for more strings than an int32 can number.
Numbering number_texts(std::span<const TextSegment> segments, int threads);
Numbering number_texts(std::int64_t rows, TextLender& lender, int threads);

}  // namespace gramian
