// The rows of a regression problem, as views of the caller's memory.
#pragma once

#include <optional>
#include <stdexcept>
#include <vector>

#include "gramian/input/column.hpp"

namespace gramian {

// Replaces the one predictor x by the terms t, t^2, ..., t^degree, with t = (x - centre) * gain.
struct PowerBasis {
  int degree = 1;
  Wide centre;
  double gain = 1;      // A power of two.
  double rounding = 0;  // The terms' relative precision: 1 if x varies by no more than its own.
};

// Terms that are dummies of one category, and have no columns. Predictions and second passes take
// them by level, at a cost per row that does not depend on their number.
struct Dummies {
  int first = 0, count = 0;             // Their place among the model's terms.
  const std::int16_t* which = nullptr;  // For each row, the one that is 1; -1 if none is.
};

struct Data {
  std::int64_t rows = 0;
  std::vector<Column> x, y;
  std::optional<Column> weights;
  std::optional<PowerBasis> basis;
  bool drop_missing = false;
  Dummies omitted{};  // `terms` and `variables` do not count them.

  int terms() const { return basis ? basis->degree : static_cast<int>(x.size()); }
  int targets() const { return static_cast<int>(y.size()); }
  // Variables are the terms, then the targets.
  int variables() const { return terms() + targets(); }
  // The column that holds a variable; null for a power.
  const Column* source(int variable) const {
    if (variable >= terms()) return &y[variable - terms()];
    return basis ? nullptr : &x[variable];
  }
};

// A fault in the data. The caller knows the columns' names, and words the message.
struct BadValue : std::invalid_argument {
  enum class Fault { missing, infinite, negative, magnitude };
  enum class Role { x, y, weights };

  BadValue(Fault fault, Role role, int column, std::int64_t row = -1)
      : std::invalid_argument("bad value"), fault(fault), role(role), column(column), row(row) {}

  // A variable that is too large or too small for its squares to be summed.
  static BadValue magnitude(int variable, int terms) {
    return variable < terms ? BadValue(Fault::magnitude, Role::x, variable)
                            : BadValue(Fault::magnitude, Role::y, variable - terms);
  }

  Fault fault;
  Role role;
  int column;
  std::int64_t row;  // -1 if no one row is at fault.
};

}  // namespace gramian
