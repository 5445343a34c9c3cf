// Rows as a matrix of the columns that they use, so that work on them follows their entries.
#pragma once

#include "gramian/sgd/ledger.hpp"

namespace gramian::sgd {

Array<int> all_columns(int terms);

// A chunk and some held rows, on their own columns and the ledger's common ones. If they are dense
// or long, that is taken to be all the columns. The arguments must outlive it.
class OwnColumns {
 public:
  OwnColumns(const Ledger& ledger, Storage chunk, const HeldRows& held);

  // Makes a patch of learn(the chunk's passes, the held rows' or null). A fault that it throws
  // names the ledger's column.
  Patch patch(int threads, const std::function<Learnt(RowPasses&, RowPasses*)>& learn) const;

  Array<int> columns;  // The ledger's column for each of theirs, in order.

 private:
  const Data& data_;
  Array<std::int32_t> indices_;  // The chunk's, then the held rows'.
  std::optional<SparseData> sparse_;
  std::optional<HeldMatrix> held_;
};

}  // namespace gramian::sgd
