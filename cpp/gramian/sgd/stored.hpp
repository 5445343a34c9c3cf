// A ledger as plain named numbers and arrays, from which it resumes with the same bits.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "gramian/sgd/ledger.hpp"

namespace gramian::sgd {

// "coef" has a value for every column, and "pool" is a sample. "held_" and "moments_" start the
// names of the Memory. The other arrays have one for each
// of "columns", which are those that have a record.
using NamedValues = std::map<std::string, std::variant<bool, std::int64_t, double, Vector>>;

NamedValues store(const Ledger& ledger);
// Throws std::invalid_argument if a value is absent, or of the wrong type or size.
Ledger restore(const NamedValues& values);

}  // namespace gramian::sgd
