// Arrays of double-doubles, with high and low words apart so that SIMD can load them.
#pragma once

#include <cstddef>
#include <vector>

#include "gramian/numeric/wide.hpp"
#include "gramian/simd/target.hpp"

namespace gramian {

// A position in such an array.
template <class Word>
struct WideCursor {
  Word *hi, *lo;

  GRAMIAN_INLINE Wide operator[](std::ptrdiff_t i) const { return {hi[i], lo[i]}; }
  GRAMIAN_INLINE WideCursor operator+(std::ptrdiff_t i) const { return {hi + i, lo + i}; }
  GRAMIAN_INLINE operator WideCursor<const double>() const { return {hi, lo}; }
  GRAMIAN_INLINE void set(std::ptrdiff_t i, Wide value) const {
    hi[i] = value.hi;
    lo[i] = value.lo;
  }
};

using WideOut = WideCursor<double>;
using WideIn = WideCursor<const double>;

class WideArray {
 public:
  WideArray() = default;
  explicit WideArray(std::ptrdiff_t size) : words_(2 * size) {}

  std::ptrdiff_t size() const { return std::ssize(words_) / 2; }
  WideOut begin() { return {words_.data(), words_.data() + size()}; }
  WideIn begin() const { return {words_.data(), words_.data() + size()}; }
  Wide operator[](std::ptrdiff_t i) const { return begin()[i]; }
  void set(std::ptrdiff_t i, Wide value) { begin().set(i, value); }

  // All the high words, then all the low words.
  std::vector<double>& words() { return words_; }
  const std::vector<double>& words() const { return words_; }

 private:
  std::vector<double> words_;
};

// A symmetric matrix, as the packed rows of its lower triangle.
class Symmetric {
 public:
  Symmetric() = default;
  explicit Symmetric(int order) : order_(order), packed_(offset(order)) {}

  int order() const { return order_; }
  WideOut row(int i) { return packed_.begin() + offset(i); }
  WideIn row(int i) const { return packed_.begin() + offset(i); }
  Wide operator()(int i, int j) const { return i >= j ? row(i)[j] : row(j)[i]; }
  void set(int i, int j, Wide value) { i >= j ? row(i).set(j, value) : row(j).set(i, value); }
  WideArray& packed() { return packed_; }
  const WideArray& packed() const { return packed_; }

  // this += scale * u v', where the sum of such updates is symmetric.
  void add_outer(Wide scale, WideIn u, WideIn v);
  // The leading block of this matrix that matches v, times v.
  WideArray times(const WideArray& v) const;

 private:
  static std::ptrdiff_t offset(std::ptrdiff_t row) { return row * (row + 1) / 2; }

  int order_ = 0;
  WideArray packed_;
};

struct WideKernels {
  void (*add_scaled)(WideOut y, Wide a, WideIn x, std::ptrdiff_t count);
  Wide (*dot)(WideIn a, WideIn b, std::ptrdiff_t count);
};
GRAMIAN_DISPATCH(WideKernels, wide_kernels)

// y += a * x
inline void add_scaled(WideOut y, Wide a, WideIn x, std::ptrdiff_t count) {
  if (a.hi != 0) wide_kernels().add_scaled(y, a, x, count);
}

inline Wide dot(WideIn a, WideIn b, std::ptrdiff_t count) {
  return wide_kernels().dot(a, b, count);
}

}  // namespace gramian
