#include "gramian/numeric/wide_array.hpp"

namespace gramian {

void Symmetric::add_outer(Wide scale, WideIn u, WideIn v) {
  for (int i = 0; i < order_; ++i) add_scaled(row(i), scale * u[i], v, i + 1);
}

WideArray Symmetric::times(const WideArray& v) const {
  WideArray product(v.size());
  for (int i = 0; i < v.size(); ++i) {
    product.set(i, dot(row(i), v.begin(), i + 1));
    add_scaled(product.begin(), v[i], row(i), i);
  }
  return product;
}

}  // namespace gramian
