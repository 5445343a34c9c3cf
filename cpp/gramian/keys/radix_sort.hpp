#pragma once

#include <cstdint>
#include <span>

#include "gramian/base/pages.hpp"

namespace gramian {

struct Tagged {
  std::uint64_t key;
  std::int64_t tag;
};

// By key, in linear time. Equal keys keep their order.
void radix_sort(std::span<Tagged> items, int threads);

// Where each item is, by tag, if the tags are 0, 1, 2, ... in some order.
Array<std::int32_t> ranks_of(std::span<const Tagged> items);

}  // namespace gramian
