#include "gramian/numeric/symmetric.hpp"

#include "gramian/numeric/products.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {

Symmetric::Symmetric(Root root, WideArray diagonal)
    : order_(static_cast<int>(diagonal.size())),
      packed_(std::move(diagonal)),
      root_(std::make_shared<Root>(std::move(root))) {}

const WideArray& Symmetric::products() const {
  return root_->products_.get([this] { return multiply_out(); });
}

WideArray Symmetric::multiply_out() const {
  const ProductKernel& kernel = product_kernels().careful;
  ProductSums sums(order_, kernel);
  const int length = root_->stride(), step = 32 * kernel.lanes;
  for (int first = 0; first < length; first += step) {
    const WideIn start = root_->column(0) + first;
    const int rows = std::min(step, length - first);
    // The kernel only reads its tile.
    sums.add({const_cast<double*>(start.hi),
              const_cast<double*>(start.lo),
              length,
              order_,
              rows,
              rows,
              {}});
  }
  WideArray packed(offset(order_));
  for (int i = 0; i < order_; ++i) {
    sums.read_row(i, packed.begin() + offset(i));
    checkpoint(std::int64_t{10} * i);
  }
  return packed;
}

void Symmetric::drop_root() {
  if (!root_) return;
  packed_ = root_.use_count() == 1 ? multiply_out() : products();
  root_ = nullptr;
}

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
