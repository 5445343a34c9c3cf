// The two ways in which many fits read their rows.
#pragma once

#include <array>
#include <span>

#include "gramian/input/tile_reader.hpp"
#include "gramian/many/kernels.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// Reads values unshifted and unrounded, since each fit has shifts of its own.
class ExactReader {
 public:
  static constexpr int kRows = 256;

  explicit ExactReader(const Data& data);

  // Whether the type of some column has values that need low words.
  static bool may_have_low(const Data& data);
  // At most kRows rows, valid until the next load. Throws BadValue.
  ExactRows load(std::int64_t first, int count);

 private:
  bool has_rounded_integers(const Tile& tile) const;

  const Data data_;
  // It loads no low words until it meets a value that needs one.
  std::optional<TileReader> reader_;
};

struct RowRange {
  std::int64_t begin, end;

  std::int64_t size() const { return end - begin; }
  // What is left before and after a part.
  std::array<RowRange, 2> around(RowRange part) const {
    return {{{begin, part.begin}, {part.end, end}}};
  }
};

// Views of the rows in some ranges, one after another.
Data pick(const Data& data, std::span<const RowRange> ranges);

// The moments of the rows in some ranges. Throws BadValue.
Moments moments_of(const Data& data, std::span<const RowRange> ranges, int threads = 1);

// Many fits read rows out of order and renumbered. Given a fault that they met, throws the first.
[[noreturn]] void throw_first_fault(const Data& data, const BadValue& fault);

}  // namespace gramian
