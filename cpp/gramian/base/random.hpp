// Our own random numbers: the standard library's distributions differ between its implementations,
// and what a seed gives should not.
#pragma once

#include <cstdint>

namespace gramian {

// Output number `index` of SplitMix64 (Steele, Lea and Flood, 2014).
inline std::uint64_t random_bits(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Those outputs in turn.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t next() { return random_bits(seed_, index_++); }
  std::int64_t below(std::int64_t end) {
    return static_cast<std::int64_t>((static_cast<__uint128_t>(next()) * end) >> 64);
  }

 private:
  std::uint64_t seed_, index_ = 0;
};

}  // namespace gramian
