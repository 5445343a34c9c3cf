// One threaded pass over the data, by one method.
#pragma once

#include "gramian/input/tile_reader.hpp"
#include "gramian/moments/accumulate.hpp"
#include "gramian/moments/decorrelation.hpp"

namespace gramian {

struct SumMethod {
  Precision precision = Precision::fast;
  // What is subtracted from the variables. If this is empty, each chunk finds its own.
  WideArray shifts{};
  // Needs the fast kernel, and shifts that are zero for the variables that it substitutes.
  Decorrelation decorrelation{};
};

struct PassSums {
  Moments moments;  // Of the decorrelated variables, if the method has any.
  // Each variable's sum of squares about its shifts: the scale of its rounding errors.
  std::vector<double> error_scale;
  double largest_row = 0;  // As the decorrelation measures rows.

  // Whether no variable's error scale is more than `allowed` times its centred sum of squares.
  bool central(double allowed) const;
};

// The products of two values that a row adds to the sums.
double count_pairs(const Data& data);

// Throws BadValue, but not for sums that overflow.
PassSums sum_rows(const Data& data, const SumMethod& method, int threads,
                  const Reweigh& reweigh = nullptr);

}  // namespace gramian
