// Fits whose rows lack a level of a category. Each is solved without the terms that a single fit of
// its rows would not have: the dummies of the levels that it lacks and, if the baseline is among
// them, those of the first level that it has, which takes the baseline's place.
#pragma once

#include "gramian/keys/key_coder.hpp"
#include "gramian/many/timeline.hpp"

namespace gramian {

// For each category and fit, the least level among the rows that count.
using LeastLevels = std::vector<std::vector<std::int32_t>>;
constexpr std::int32_t kNoLevel = std::numeric_limits<std::int32_t>::max();

LeastLevels least_levels(const Data& data, const KeyCoder& keys,
                         std::span<const DummyTerms> categories);
LeastLevels least_levels(const Data& data, const Timeline& timeline,
                         std::span<const DummyTerms> categories);

// Solves a fit that had no full rank, if it lacks a level. Throws BadValue.
void solve_lacking(std::int64_t fit, const Moments& moments, double count, const LeastLevels& least,
                   ManyResults& results);

}  // namespace gramian
