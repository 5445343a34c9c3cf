// Polynomials are summed in powers of a centred, scaled t, and reported in plain powers of x.
#pragma once

#include <vector>

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// Reads the data, which has one predictor and no basis yet, to centre and scale its powers.
PowerBasis choose_basis(const Data& data, int degree, int threads);

// Entry [j][k] is the coefficient of the j-th power of one variable in the k-th power of the
// other, for j, k from 0 to the degree.
using Expansion = std::vector<WideArray>;

Expansion expand_x_in_t(const PowerBasis& basis);
// Throws BadValue if the coefficients of plain powers are out of a double's range.
Expansion expand_t_in_x(const PowerBasis& basis);

// The moments of x, x^2, ... and the targets, from those of t, t^2, ... and the targets.
Moments in_plain_powers(const Moments& moments, const PowerBasis& basis);

}  // namespace gramian
