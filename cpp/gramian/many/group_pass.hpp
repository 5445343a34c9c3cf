// One attempt at some groups' fits: sum their rows into tables, and solve those in SIMD lanes.
#pragma once

#include "gramian/input/tile_reader.hpp"
#include "gramian/keys/key_coder.hpp"
#include "gramian/many/results.hpp"

namespace gramian {

// `groups` are codes, in ascending order.
void try_groups(const Data& data, const KeyCoder& keys, std::span<const std::int32_t> groups,
                Precision precision, int threads, ManyResults& results);

// Entry 1 + c is the place of code c among `groups`, or -1; entry 0 is for the missing key.
std::vector<std::int32_t> places_of(const KeyCoder& keys, std::span<const std::int32_t> groups);

// Where a group ends, if the keys are sorted.
inline std::int64_t end_of_group(const KeyCoder& keys, std::int32_t code) {
  return code + 1 < keys.count() ? keys.first_rows()[code + 1] : keys.rows();
}

}  // namespace gramian
