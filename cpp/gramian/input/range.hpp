#pragma once

#include <cstdint>

namespace gramian {

// The rows, or other numbered things, from `begin` up to but not including `end`.
struct Range {
  std::int64_t begin, end;
};

}  // namespace gramian
