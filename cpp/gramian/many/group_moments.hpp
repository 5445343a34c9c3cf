// The moments of each group and target, for rows that come a part at a time. They are plain records
// of doubles, a group after another, so that they can be sent between processes.
#pragma once

#include "gramian/keys/key_coder.hpp"
#include "gramian/many/rows.hpp"

namespace gramian {

// A record holds the least level of each category, and then the moments of the terms and one
// target. Zeros are a record of no rows.
struct GroupRecords {
  int terms, targets, categories;
  std::int64_t groups;
  double* words;

  // In doubles.
  static std::int64_t record_size(int terms, int categories);
  double* record(std::int64_t group, int target) const {
    return words + (group * targets + target) * record_size(terms, categories);
  }
};

// Fills the records. Throws BadValue.
void record_groups(const Data& data, const KeyCoder& keys, std::span<const DummyTerms> categories,
                   const GroupRecords& records, int threads);
// Merges group i of `more` into group places[i] of `total`.
void merge_groups(const GroupRecords& more, const std::int32_t* places, const GroupRecords& total);
// Throws BadValue.
void solve_groups(const GroupRecords& records, ManyResults results, int threads);

}  // namespace gramian
