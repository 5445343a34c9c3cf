#include "gramian/linalg/symmetric.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/linalg/products.hpp"

namespace gramian {

Symmetric::Symmetric(Root root, WideArray diagonal, Packing packing)
    : order_(static_cast<int>(diagonal.size())),
      packing_(packing),
      packed_(std::move(diagonal)),
      root_(std::make_shared<Root>(std::move(root))) {}

const WideArray& Symmetric::products() const {
  return root_->products_.get([this] { return multiply_out(); });
}

WideArray Symmetric::multiply_out() const {
  const ProductKernel& kernel = product_kernels().careful;
  ProductSums sums(order_, kernel, packing_);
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
  WideArray packed(size());
  for (int i = 0; i < order_; ++i) {
    sums.read_row(i, packed.begin() + packing_.offset(i));
    checkpoint(std::int64_t{10} * packing_.before(i));
  }
  return packed;
}

void Symmetric::drop_root() {
  if (!root_) return;
  packed_ = root_.use_count() == 1 ? multiply_out() : products();
  root_ = nullptr;
}

void Symmetric::add(const Symmetric& other) {
  if (other.packing_ == packing_) {
    const WideArray& others = other.packed();
    return add_scaled(packed().begin(), Wide{1}, others.begin(), others.size());
  }
  Symmetric sum(order_, {std::min(packing_.leading, other.packing_.leading)});
  for (int i = 0; i < order_; ++i)
    sum.fill_row(i, [&](int j) { return (*this)(i, j) + other(i, j); });
  *this = std::move(sum);
}

void Symmetric::add_to_row(int i, Wide scale, WideIn v) {
  const int before = packing_.before(i);
  add_scaled(row(i), scale, v, before + (before == i));
  if (before < i) add_scaled(row(i) + before, scale, v + i, 1);
}

void Symmetric::add_outer(Wide scale, WideIn u, WideIn v) {
  for (int i = 0; i < order_; ++i) add_to_row(i, scale * u[i], v);
}

WideArray Symmetric::times(const WideArray& v) const {
  WideArray product(v.size());
  for (int i = 0; i < v.size(); ++i) {
    const int before = packing_.before(i);
    product.set(i, dot(row(i), v.begin(), before + (before == i)));
    if (before < i) product.set(i, product[i] + row(i)[before] * v[i]);
    add_scaled(product.begin(), v[i], row(i), before);
  }
  return product;
}

}  // namespace gramian
