// Chosen rows of some data, copied so that they lie together.
#pragma once

#include <span>

#include "gramian/input/data.hpp"

namespace gramian {

// The columns keep their types and their missing values, so nothing is rounded.
class Excerpt : public Data {
 public:
  Excerpt(const Data& whole, std::span<const std::int64_t> rows, int threads);
  Excerpt(Excerpt&&) = default;

 private:
  std::vector<std::vector<std::byte>> storage_;
};

}  // namespace gramian
