// The variables of some data with the effects taken out, as columns that are computed when read.
#pragma once

#include "gramian/absorb/effect.hpp"
#include "gramian/base/wide_array.hpp"
#include "gramian/input/computed.hpp"
#include "gramian/input/data.hpp"

namespace gramian {

// A row is missing if it lacks a value or a code, or if one of its levels has NaN for effects.
class Within : public ComputedColumns {
 public:
  // The effects are those on the variables less `centre`.
  Within(Data data, KeyedRows rows, std::vector<Effect> effects, std::span<const double> centre);

  // The terms, and then the targets. This must outlive them.
  std::vector<Column> columns() const;
  std::unique_ptr<Reader> reader(int capacity) const override;

 private:
  class Subtracter;

  Data data_;
  KeyedRows rows_;
  std::vector<Effect> effects_;
  WideArray centre_;
};

}  // namespace gramian
