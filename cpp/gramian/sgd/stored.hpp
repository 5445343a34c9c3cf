// A ledger as plain named numbers and arrays.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "gramian/sgd/ledger.hpp"

namespace gramian::sgd {

// "coef" has a value for every column, and "pool" is a sample. The other arrays, but for the
// window's, have a value for each of "columns", which are those that have a record.
using NamedValues = std::map<std::string, std::variant<bool, std::int64_t, double, Vector>>;

// All but the moments, which have a stored form of their own. The window gives rows away.
NamedValues store(const Ledger& ledger, bool with_window);
// Throws std::invalid_argument if a value is absent, or of the wrong type or size.
Ledger restore(NamedValues values, std::shared_ptr<Moments> moments);

}  // namespace gramian::sgd
