// Moments of fewer rows than terms, which cost less to keep as those rows than to multiply out.
#pragma once

#include <optional>

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// Their `cross` has a root: a column for each variable, centred and multiplied by the roots of the
// weights, and then those roots. Nothing if no row counts, or if centring would cost digits. Throws
// BadValue.
std::optional<Moments> keep_rows(const Data& data, int threads);

}  // namespace gramian
