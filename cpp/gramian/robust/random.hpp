// SplitMix64 (Steele, Lea and Flood, 2014). The standard library's distributions differ between
// its implementations, and a seed should not.
#pragma once

#include <cstdint>

namespace gramian::robust {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  std::int64_t below(std::int64_t end) {
    return static_cast<std::int64_t>((static_cast<__uint128_t>(next()) * end) >> 64);
  }

 private:
  std::uint64_t state_;
};

}  // namespace gramian::robust
