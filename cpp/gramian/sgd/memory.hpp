// What a stream remembers of its rows, so that it can find their least loss again. Its size is
// bounded: the moments of a few columns, or else the rows themselves until they are too many.
#pragma once

#include "gramian/moments/moments.hpp"
#include "gramian/sgd/row_passes.hpp"

namespace gramian::sgd {

constexpr int kFewColumns = 256;
constexpr std::int64_t kMostHeld = 1 << 20;  // Rows plus entries.

// Rows that count, by their nonzero entries.
struct HeldRows {
  std::int64_t count() const { return std::ssize(y); }
  std::int64_t size() const { return count() + std::ssize(values); }
  // Whether the arrays agree with each other, and with this number of columns.
  bool is_sound(int columns) const;
  // After this, appending `more` allocates nothing.
  void make_room(const HeldRows& more);
  void append(const HeldRows& more);

  Vector y, weights, lengths;
  Vector indices, values;
};

// Held rows as a matrix. They must outlive it.
class HeldMatrix {
 public:
  HeldMatrix(const HeldRows& rows, int columns);
  HeldMatrix(const HeldMatrix&) = delete;

  Storage storage() const { return {rest_, &matrix_}; }

 private:
  Array<std::int32_t> starts_, indices_;
  Data rest_;
  SparseData matrix_;
};

// It has one of these, or neither once it has missed a row.
struct Memory {
  std::shared_ptr<Moments> moments;  // Never changed in place.
  HeldRows held;
};

// No rows, if they would take more than `room`.
HeldRows hold(Storage rows, std::int64_t room);

// `scales` cover the rows, and maybe others.
Moments moments_of(Storage rows, const Scales& scales, int threads);

// Stands in for the moments of rows that were not remembered: their columns are uncorrelated, and
// their loss is least at `coef`.
Moments guess_moments(const Scales& seen, const Vector& coef, bool intercept, double ridge);

}  // namespace gramian::sgd
