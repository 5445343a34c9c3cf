// One attempt at some groups' fits: sum their rows into tables, and solve those in SIMD lanes.
#pragma once

#include <functional>

#include "gramian/input/tile_reader.hpp"
#include "gramian/keys/key_coder.hpp"
#include "gramian/many/results.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// `groups` are codes, in ascending order.
void try_groups(const Data& data, const KeyCoder& keys, std::span<const std::int32_t> groups,
                Precision precision, int threads, ManyResults& results);

// Is called on any thread.
using VisitGroup = std::function<void(std::int32_t group, Moments moments)>;
// The same pass in double-double, for the groups' moments.
void sum_groups(const Data& data, const KeyCoder& keys, std::span<const std::int32_t> groups,
                int threads, const VisitGroup& visit);

// Entry 1 + c is the place of code c among `groups`, or -1; entry 0 is for the missing key.
std::vector<std::int32_t> places_of(const KeyCoder& keys, std::span<const std::int32_t> groups);

// Where a group ends, if the keys are sorted.
inline std::int64_t end_of_group(const KeyCoder& keys, std::int32_t code) {
  return code + 1 < keys.count() ? keys.first_rows()[code + 1] : keys.rows();
}

}  // namespace gramian
