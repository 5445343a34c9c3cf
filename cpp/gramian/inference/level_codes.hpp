// White's sums by level, where further categories come as codes too. Whitening would fill in their
// dummies, so these sums are of the design's own columns, which are mostly zeros.
#pragma once

#include "gramian/inference/sandwich.hpp"

namespace gramian {

// `data` has no column for the dummies of `categories`, which are in the order of the terms and
// include all of the whitening's. The sums are over the columns that its tiles would have, of which
// only those in `data` are centred. Rows count by their squared residuals. The products have each
// pair of columns on one side of their diagonal; `by_level` has the products with column 0.
Sandwich sum_scores_by_codes(const Whitening& whitening, const Data& data, CovKind kind,
                             std::span<const Dummies> categories, int threads);

// The same sums in whitened coordinates; none if that would lose digits.
std::optional<Sandwich> whiten_coded(const Whitening& whitening, const Sandwich& sums,
                                     std::span<const Dummies> categories, int threads);

}  // namespace gramian
