// Symmetric matrices of double-doubles.
#pragma once

#include <memory>
#include <utility>

#include "gramian/base/lazy.hpp"
#include "gramian/base/matrix.hpp"
#include "gramian/base/wide_array.hpp"
#include "gramian/linalg/packing.hpp"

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

// Entries that the packing leaves out are 0, and stay so.
class Symmetric {
 public:
  Symmetric() = default;
  explicit Symmetric(int order, Packing packing = {})
      : order_(order), packing_(packing), packed_(packing.offset(order)) {}
  // The products of as many of the root's columns as `diagonal` has sums of squares for. They are
  // put off until an entry is used.
  Symmetric(Root root, WideArray diagonal, Packing packing);

  int order() const { return order_; }
  Packing packing() const { return packing_; }
  std::ptrdiff_t size() const { return packing_.offset(order_); }  // The entries held.
  WideOut row(int i) { return packed().begin() + packing_.offset(i); }
  WideIn row(int i) const { return packed().begin() + packing_.offset(i); }
  Wide operator()(int i, int j) const {
    if (i < j) std::swap(i, j);
    return i == j ? row(i)[packing_.before(i)] : j < packing_.leading ? row(i)[j] : Wide{};
  }
  Wide diagonal(int i) const { return root_ ? packed_[i] : (*this)(i, i); }
  void set(int i, int j, Wide value) {
    if (i < j) std::swap(i, j);
    if (i == j || j < packing_.leading) row(i).set(packing_.before(j), value);
  }
  // Sets each (i, j) that row i holds, up to the diagonal, to entry(j).
  template <class Entry>
  void fill_row(int i, Entry entry) {
    const WideOut out = row(i);
    const int before = packing_.before(i);
    for (int j = 0; j < before; ++j) out.set(j, entry(j));
    out.set(before, entry(i));
  }

  const WideArray& packed() const { return root_ ? products() : packed_; }
  WideArray& packed() {
    if (root_) drop_root();
    return packed_;
  }
  // Null unless the matrix was made from one, and has not been open to change since.
  const Root* root() const { return root_.get(); }
  void drop_root();  // Multiplies it out, if there is one.

  // Keeps the entries that both have. Changes nothing if it throws.
  void add(const Symmetric& other);
  // Row i += scale * v.
  void add_to_row(int i, Wide scale, WideIn v);
  // this += scale * u v', where the sum of such updates is symmetric.
  void add_outer(Wide scale, WideIn u, WideIn v);
  // The leading block of this matrix that matches v, times v.
  WideArray times(const WideArray& v) const;

 private:
  const WideArray& products() const;
  WideArray multiply_out() const;

  int order_ = 0;
  Packing packing_;
  WideArray packed_;  // Only the diagonal, while there is a root.
  std::shared_ptr<const Root> root_;
};

}  // namespace gramian
