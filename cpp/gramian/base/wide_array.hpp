// Arrays of double-doubles, with high and low words apart so that SIMD can load them.
#pragma once

#include <cstddef>

#include "gramian/base/pages.hpp"
#include "gramian/base/target.hpp"
#include "gramian/base/wide.hpp"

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
  explicit WideArray(std::ptrdiff_t size) : words_(zeros(2 * size)) {}

  std::ptrdiff_t size() const { return std::ssize(words_) / 2; }
  WideOut begin() { return {words_.data(), words_.data() + size()}; }
  WideIn begin() const { return {words_.data(), words_.data() + size()}; }
  Wide operator[](std::ptrdiff_t i) const { return begin()[i]; }
  void set(std::ptrdiff_t i, Wide value) { begin().set(i, value); }

  // All the high words, then all the low words.
  Array<double>& words() { return words_; }
  const Array<double>& words() const { return words_; }

 private:
  Array<double> words_;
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
