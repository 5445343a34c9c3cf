// The shape of a block of delimited text, which Polars does not check. No value is read here.
#pragma once

#include <cstdint>

#include "gramian/simd/target.hpp"

namespace gramian {

struct Survey {
  std::int64_t lines = 0;  // The last may lack its line feed.
  // How many fields every line has. 0 if the lines differ, if a quote is open at the end of a line
  // or of an unquoted field, or if a field's first quote follows only spaces.
  std::int64_t fields = 0;
  bool quoted = false;      // Whether there is a quote,
  bool open_quote = false;  // and an odd number of them.
  bool hashed = false;      // Whether a line starts with #.
  bool faint = false;       // Whether a line has no visible ASCII but separators and quotes.
};

struct TextKernels {
  Survey (*survey)(const char* text, std::int64_t size, char separator);
};
GRAMIAN_DISPATCH(TextKernels, text_kernels)

}  // namespace gramian
