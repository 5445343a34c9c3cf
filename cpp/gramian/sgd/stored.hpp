// A ledger as plain named numbers and arrays, from which it resumes with the same bits.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "gramian/sgd/ledger.hpp"

namespace gramian::sgd {

// "coef" has a value for every column, "pool" is a sample, and "held_" starts the names of the held
// rows. The other arrays have a value for each of "columns", which are those that have a record.
using NamedValues = std::map<std::string, std::variant<bool, std::int64_t, double, Vector>>;

// All but the moments, which have a stored form of their own.
NamedValues store(const Ledger& ledger);
// Throws std::invalid_argument if a value is absent, or of the wrong type or size.
Ledger restore(const NamedValues& values, std::shared_ptr<Moments> moments);

}  // namespace gramian::sgd
