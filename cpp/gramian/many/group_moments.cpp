#include "gramian/many/group_moments.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/many/groups.hpp"
#include "gramian/many/lacking_levels.hpp"
#include "gramian/many/targets.hpp"

namespace gramian {
namespace {

// The rows and the weight's two words come first, and then these.
std::array<std::span<double>, 3> arrays_of(Moments& moments) {
  return {moments.mean.words(), moments.cross.packed().words(), moments.rounding};
}

void store(Moments& moments, double* to) {
  *to++ = static_cast<double>(moments.rows);
  *to++ = moments.weight.hi;
  *to++ = moments.weight.lo;
  for (std::span<double> array : arrays_of(moments)) to = std::ranges::copy(array, to).out;
}

void load(const double* from, Moments& moments) {
  moments.rows = static_cast<std::int64_t>(from[0]);
  moments.weight = {from[1], from[2]};
  moments.careful = true;
  from += 3;
  for (std::span<double> array : arrays_of(moments)) {
    std::copy_n(from, array.size(), array.begin());
    from += array.size();
  }
}

}  // namespace

std::int64_t GroupRecords::record_size(int terms, int categories) {
  return categories + 3 + 3 * (terms + 1) + 2 * triangle(terms + 1);
}

void record_groups(const Data& data, const KeyCoder& keys, std::span<const DummyTerms> categories,
                   const GroupRecords& records, int threads) {
  for (int y = 0; y < data.targets(); ++y) {
    const Data alone = some_targets(data, y, 1);
    const auto least = categories.empty() ? LeastLevels() : least_levels(alone, keys, categories);
    visit_groups(alone, keys, threads, [&](std::int32_t group, Moments moments) {
      double* record = records.record(group, y);
      for (const auto& levels : least) *record++ = levels[group];
      store(moments, record);
    });
  }
}

void merge_groups(const GroupRecords& more, const std::int32_t* places, const GroupRecords& total) {
  const int categories = more.categories;
  const std::int64_t size = GroupRecords::record_size(more.terms, categories);
  Moments mine(more.terms, 1), theirs(more.terms, 1);
  for (std::int64_t group = 0; group < more.groups; ++group) {
    checkpoint(20 * size * more.targets);
    for (int y = 0; y < more.targets; ++y) {
      const double* const from = more.record(group, y);
      double* const to = total.record(places[group], y);
      if (const bool is_empty = to[categories] == 0; is_empty) {
        std::copy_n(from, size, to);
        continue;
      }
      for (int k = 0; k < categories; ++k) to[k] = std::min(to[k], from[k]);
      load(to + categories, mine);
      load(from + categories, theirs);
      mine.merge(theirs);
      store(mine, to + categories);
    }
  }
}

void solve_groups(const GroupRecords& records, ManyResults results, int threads) {
  const auto groups = static_cast<int>(records.groups);
  LeastLevels least(records.categories, std::vector<std::int32_t>(groups));
  results.model.targets = 1;
  for (; results.first_target < records.targets; ++results.first_target) {
    for_each_index(groups, 2000 + 20 * square(records.terms), threads, [&](int group) {
      checkpoint(5000);
      const double* record = records.record(group, results.first_target);
      for (auto& levels : least) levels[group] = static_cast<std::int32_t>(*record++);
      Moments moments(records.terms, 1);
      load(record, moments);
      const auto rows = static_cast<double>(moments.rows);
      results.solve(group, moments, rows);
      if (least.empty() || results.status(group) == FitStatus::ok) return;
      solve_lacking(group, moments, rows, least, results);
    });
  }
}

}  // namespace gramian
