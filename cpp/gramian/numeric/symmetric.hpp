// Symmetric matrices of double-doubles.
#pragma once

#include <memory>

#include "gramian/numeric/matrix.hpp"
#include "gramian/numeric/wide_array.hpp"
#include "gramian/parallel/lazy.hpp"

namespace gramian {

// A column-major matrix Z that stands for Z'Z. With few rows it is the smaller of the two.
class Root {
 public:
  // The entries are left unset.
  Root(int rows, int columns) : rows_(rows), words_(2 * std::size_t(columns) * stride()) {}

  int rows() const { return rows_; }
  // The length of a column with the zeros that pad it.
  int stride() const { return round_up(rows_, kMaxLanes); }
  WideOut column(std::ptrdiff_t j) { return WideOut{words_.data(), low(words_)} + j * stride(); }
  WideIn column(std::ptrdiff_t j) const {
    return WideIn{words_.data(), low(words_)} + j * stride();
  }

 private:
  friend class Symmetric;
  template <class Words>
  static auto low(Words& words) -> decltype(words.data()) {
    return words.data() + words.size() / 2;
  }

  int rows_;
  Array<double> words_;
  Lazy<WideArray> products_;
};

// The packed rows of the lower triangle.
class Symmetric {
 public:
  Symmetric() = default;
  explicit Symmetric(int order) : order_(order), packed_(offset(order)) {}
  // The products of as many of the root's columns as `diagonal` has sums of squares for. They are
  // put off until an entry is used.
  Symmetric(Root root, WideArray diagonal);

  int order() const { return order_; }
  WideOut row(int i) { return packed().begin() + offset(i); }
  WideIn row(int i) const { return packed().begin() + offset(i); }
  Wide operator()(int i, int j) const { return i >= j ? row(i)[j] : row(j)[i]; }
  Wide diagonal(int i) const { return root_ ? packed_[i] : row(i)[i]; }
  void set(int i, int j, Wide value) { i >= j ? row(i).set(j, value) : row(j).set(i, value); }

  const WideArray& packed() const { return root_ ? products() : packed_; }
  WideArray& packed() {
    if (root_) drop_root();
    return packed_;
  }
  // Null unless the matrix was made from one, and has not been open to change since.
  const Root* root() const { return root_.get(); }
  void drop_root();  // Multiplies it out, if there is one.

  // this += scale * u v', where the sum of such updates is symmetric.
  void add_outer(Wide scale, WideIn u, WideIn v);
  // The leading block of this matrix that matches v, times v.
  WideArray times(const WideArray& v) const;

 private:
  static std::ptrdiff_t offset(std::ptrdiff_t row) { return row * (row + 1) / 2; }
  const WideArray& products() const;
  WideArray multiply_out() const;

  int order_ = 0;
  WideArray packed_;  // Only the diagonal, while there is a root.
  std::shared_ptr<const Root> root_;
};

}  // namespace gramian
