#include "gramian/penalties/updated_factor.hpp"

#include "gramian/base/interrupt.hpp"

namespace gramian {

void UpdatedFactor::forward(WideArray& v) const {
  for (int k = 0; k < order(); ++k) {
    add_scaled(v.begin() + k + 1, -v[k], columns_[k].begin(), columns_[k].size());
  }
  checkpoint(std::int64_t{10} * order() * order());
}

void UpdatedFactor::solve(WideArray& v) const {
  forward(v);
  for (int k = order() - 1; k >= 0; --k) {
    v.set(k, v[k] / pivots_[k] - dot(columns_[k].begin(), v.begin() + k + 1, columns_[k].size()));
  }
}

bool UpdatedFactor::append(WideArray entries, Wide diagonal, double least_pivot) {
  forward(entries);
  for (int k = 0; k < order(); ++k) {
    const Wide entry = entries[k] / pivots_[k];
    diagonal -= entry * entries[k];
    columns_[k].hi.push_back(entry.hi);
    columns_[k].lo.push_back(entry.lo);
  }
  const bool independent = diagonal.hi > least_pivot;
  columns_.emplace_back();
  pivots_.push_back(independent ? diagonal : Wide{least_pivot});
  return independent;
}

// The rows after the one that goes take over its share, d l l', as an update of rank one:
// method C1 of Gill, Golub, Murray and Saunders (1974).
void UpdatedFactor::remove(int row) {
  Below share = std::move(columns_[row]);
  Wide weight = pivots_[row];
  columns_.erase(columns_.begin() + row);
  pivots_.erase(pivots_.begin() + row);
  for (int k = 0; k < row; ++k) {
    columns_[k].hi.erase(columns_[k].hi.begin() + (row - k - 1));
    columns_[k].lo.erase(columns_[k].lo.begin() + (row - k - 1));
  }
  for (int k = row; k < order(); ++k) {
    Below& column = columns_[k];
    const Wide first = share.begin()[k - row], weighted = weight * first;
    const WideOut rest = share.begin() + (k - row + 1);
    const Wide pivot = pivots_[k] + weighted * first;
    add_scaled(rest, -first, column.begin(), column.size());
    add_scaled(column.begin(), weighted / pivot, rest, column.size());
    weight = weight * (pivots_[k] / pivot);
    pivots_[k] = pivot;
  }
  checkpoint(std::int64_t{20} * order() * order());
}

}  // namespace gramian
