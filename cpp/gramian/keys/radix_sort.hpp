#pragma once

#include <cstdint>
#include <span>

namespace gramian {

struct Tagged {
  std::uint64_t key;
  std::int64_t tag;
};

// By key, in linear time. Equal keys keep their order.
void radix_sort(std::span<Tagged> items);

}  // namespace gramian
