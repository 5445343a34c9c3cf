#include "gramian/sgd/own_columns.hpp"

#include <bit>
#include <numeric>

namespace gramian::sgd {
namespace {

// The columns that have an entry or are `common`, in order. Each index becomes its place among
// them.
Array<int> renumber(Array<std::int32_t>& indices, const Array<CommonColumn>& common, int terms) {
  Array<std::uint64_t> used(ceil_div(terms, 64), 0);
  const auto bit = [](int j) { return std::uint64_t{1} << (j & 63); };
  for (int j : indices) used[j >> 6] |= bit(j);
  for (const auto& [j, _] : common) used[j >> 6] |= bit(j);
  Array<int> found, before(used.size());
  found.reserve(indices.size() + common.size());
  for (int word = 0; word < std::ssize(used); ++word) {
    before[word] = static_cast<int>(found.size());
    for (std::uint64_t bits = used[word]; bits; bits &= bits - 1) {
      found.push_back(64 * word + std::countr_zero(bits));
    }
  }
  sgd_kernels().rank(used.data(), before.data(), std::ssize(indices), indices.data());
  return found;
}

}  // namespace

Array<int> all_columns(int terms) {
  Array<int> columns(terms);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

OwnColumns::OwnColumns(const Ledger& ledger, Storage chunk, const HeldRows& held)
    : data_(chunk.data) {
  if (chunk.sparse) sparse_.emplace(*chunk.sparse);
  const std::int32_t* held_indices = held.indices.data();
  if (!sparse_ || sparse_->entries + std::ssize(held.indices) + kFewColumns >= ledger.terms()) {
    columns = all_columns(ledger.terms());
  } else {
    const auto entries = std::clamp<std::int64_t>(sparse_->starts[data_.rows], 0, sparse_->entries);
    indices_.resize(entries + held.indices.size());
    copy_indices(*sparse_, 0, static_cast<int>(entries), indices_.data());
    std::ranges::copy(held.indices, indices_.begin() + entries);
    columns = renumber(indices_, ledger.common, ledger.terms());
    held_indices = indices_.data() + entries;
    sparse_->columns = static_cast<int>(columns.size());
    sparse_->indices = indices_of(indices_.data());
    sparse_->entries = entries;
  }
  if (held.count() > 0) held_.emplace(held, held_indices, static_cast<int>(columns.size()));
}

Patch OwnColumns::patch(int threads,
                        const std::function<Learnt(RowPasses&, RowPasses*)>& learn) const {
  try {
    const auto chunk = sparse_ ? sparse_passes(*sparse_, threads) : dense_passes(data_, threads);
    const auto held = held_ ? sparse_passes(held_->matrix(), threads) : nullptr;
    Learnt part = learn(*chunk, held.get());
    for (int& j : part.held.indices) j = columns[j];
    return {columns, std::move(part)};
  } catch (BadValue& fault) {
    if (fault.role == BadValue::Role::x) fault.column = columns[fault.column];
    throw;
  }
}

}  // namespace gramian::sgd
