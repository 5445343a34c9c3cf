// What a stream remembers of its rows, so that it can find their least loss again. Its size is
// bounded: the moments of a few columns, or else a window of rows and a prior for the others.
#pragma once

#include "gramian/moments/moments.hpp"
#include "gramian/sgd/row_passes.hpp"

namespace gramian::sgd {

constexpr int kFewColumns = 256;
// The bounds of a window's capacity, in rows plus entries.
constexpr double kLeastCapacity = 1 << 22, kMostCapacity = 1 << 26;

// Rows that count, by their nonzero entries.
struct HeldRows {
  std::int64_t count() const { return std::ssize(y); }
  std::int64_t size() const { return count() + std::ssize(values); }
  void add(const SparseRow& row);
  // After this, appending `more` allocates nothing.
  void make_room(const HeldRows& more);
  void append(const HeldRows& more);

  Vector y, weights, values;
  Array<std::int32_t> lengths, indices;
};

inline Indices indices_of(const std::int32_t* values) {
  return {reinterpret_cast<const std::byte*>(values), false};
}

// Held rows as a matrix, with these indices in place of their own. Both must outlive it.
class HeldMatrix {
 public:
  HeldMatrix(const HeldRows& rows, const std::int32_t* indices, int columns);
  HeldMatrix(const HeldMatrix&) = delete;

  const SparseData& matrix() const { return matrix_; }

 private:
  Array<std::int32_t> starts_;
  Data rest_;
  SparseData matrix_;
};

// The rows that are not held are folded into a prior. It takes their columns to be uncorrelated, so
// a coefficient's precision is its column's squares in them.
struct Window {
  HeldRows rows;
  Vector centre;     // The coefficients at the last fold. Empty if no row has been folded.
  double trust = 0;  // The share of the precision that counts.
  double ridge = 0;  // The one that had shrunk the centre.
  double loss = 0;   // The sum of squares at the centre.
};

// It has moments, a window or neither.
struct Memory {
  std::shared_ptr<Moments> moments;  // Never changed in place.
  std::shared_ptr<Window> window;
  std::int64_t capacity = 0;  // A window that holds more is folded before it takes more.
};

// `entries` is about how many the rows have.
HeldRows hold(Storage rows, std::int64_t entries);

// `scales` cover the rows, and maybe others.
Moments moments_of(Storage rows, const Scales& scales, int threads);

// Stands in for the moments of rows that were not remembered: their columns are uncorrelated, and
// their loss is least at `coef`.
Moments guess_moments(const Scales& seen, const Vector& coef, bool intercept, double ridge);

}  // namespace gramian::sgd
