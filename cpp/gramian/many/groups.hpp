// A fit for each group of rows that share a key, in any order.
#pragma once

#include "gramian/many/group_pass.hpp"

namespace gramian {

// Fit i is of the rows with code i. The same bits for any `threads` (0: the default).
// Throws BadValue.
void fit_groups(const Data& data, const KeyCoder& keys, int threads, ManyResults& results);

// Visits each group with its moments. Throws BadValue.
void visit_groups(const Data& data, const KeyCoder& keys, int threads, const VisitGroup& visit);

}  // namespace gramian
