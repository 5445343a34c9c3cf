// Gives each target the fits that it would get alone.
#pragma once

#include <functional>

#include "gramian/input/data.hpp"
#include "gramian/many/results.hpp"

namespace gramian {

// The same rows with only `count` of the targets.
Data some_targets(const Data& data, int first, int count);

using FitTargets = std::function<void(const Data& data, int threads, ManyResults& results)>;

// Calls `fit` for each set of targets: one that may have gaps, or a few neighbours without any.
// The targets and roundings of `model` are ignored. Throws BadValue.
void fit_each_target(const Data& data, const ManyModel& model, const FitArrays& arrays, int threads,
                     const FitTargets& fit);

}  // namespace gramian
