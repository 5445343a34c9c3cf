// With tens of millions of keys, one plain pass over them is too long to keep Ctrl-C waiting.
#pragma once

#include <algorithm>
#include <cstddef>

#include "gramian/base/interrupt.hpp"

namespace gramian {

// body(i) for each i below `count`, in order.
template <class Body>
void long_loop(std::size_t count, Body body) {
  constexpr std::size_t kStep = 1 << 16;
  for (std::size_t first = 0; first < count; first += kStep) {
    if (first > 0) checkpoint(50 * kStep);
    const std::size_t end = std::min(first + kStep, count);
    for (std::size_t i = first; i < end; ++i) body(i);
  }
}

}  // namespace gramian
