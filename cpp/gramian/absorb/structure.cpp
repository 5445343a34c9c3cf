#include "gramian/absorb/structure.hpp"

#include <algorithm>
#include <numeric>

#include "gramian/base/threads.hpp"

namespace gramian {
namespace {

class DisjointSets {
 public:
  explicit DisjointSets(std::int64_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  // The least member of the set.
  std::uint32_t find(std::uint32_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  // Whether they were apart.
  bool join(std::uint32_t a, std::uint32_t b) {
    if (parents_[a] == parents_[b]) return false;
    a = find(a);
    b = find(b);
    parents_[std::max(a, b)] = std::min(a, b);
    return a != b;
  }

 private:
  std::vector<std::uint32_t> parents_;
};

std::int32_t count_present(const Effect& effect, int counts) {
  std::int32_t present = 0;
  for (std::int32_t level = 0; level < effect.levels; ++level) {
    present += effect.row(0, level)[counts] > 0;
  }
  return present;
}

// Most data has one set, which its first cells show. The main effect's levels are no members, since
// they would put that off to the last cell: each joins the other effect's levels in its cells.
void find_sets(const GroupedCells& cells, const std::vector<Effect>& effects, int counts,
               Sets& sets) {
  const bool swapped = sets.second == cells.main;
  const int a = swapped ? sets.second : sets.first, b = swapped ? sets.first : sets.second;
  const bool has_main = a == cells.main;
  const std::uint32_t start = effects[b].levels;  // Of a's members.
  DisjointSets members(std::int64_t{start} + (has_main ? 0 : effects[a].levels));
  std::int64_t count = count_present(effects[b], counts);
  if (!has_main) count += count_present(effects[a], counts);
  const Array<std::int32_t>& codes = cells.codes[b];
  for (std::int32_t group = 0; group < cells.groups() && count > 1; ++group) {
    const std::int64_t first = cells.starts[group], end = cells.starts[group + 1];
    for (std::int64_t cell = first; cell < end; ++cell) {
      count -= members.join(codes[cell], has_main ? codes[first] : start + cells.codes[a][cell]);
    }
    if (group % 1024 == 0) checkpoint(4096 * (1 + end - first));
  }
  sets.count = static_cast<std::int32_t>(count);
  if (count <= 1) return;

  std::vector<std::int32_t> of_a(effects[a].levels, -1), of_b(effects[b].levels, -1);
  for (std::int32_t level = 0, found = 0; level < effects[b].levels; ++level) {
    if (!(effects[b].row(0, level)[counts] > 0)) continue;
    const auto least = static_cast<std::int32_t>(members.find(level));
    of_b[level] = least == level ? found++ : of_b[least];
  }
  for (std::int32_t level = 0; level < effects[a].levels; ++level) {
    if (!(effects[a].row(0, level)[counts] > 0)) continue;
    of_a[level] = of_b[has_main ? codes[cells.starts[level]] : members.find(start + level)];
  }
  sets.of_first = std::move(swapped ? of_b : of_a);
  sets.of_second = std::move(swapped ? of_a : of_b);
}

}  // namespace

// A lone row's weighted values are its level's sums, so it can be taken out of the other effects'
// sums without a look at the data. Its cell is the exclusive or of the cells left in that level.
std::int64_t drop_singletons(GroupedCells& cells, const std::vector<Effect>& effects, int counts,
                             bool frequency, std::span<double> squares) {
  const auto is_alone = [&](int e, std::int32_t level) {
    const double* const sums = effects[e].row(0, level);
    return sums[counts] == 1 && !(frequency && sums[0] > 1 + 1e-9);
  };
  const int count = static_cast<int>(effects.size()), width = effects[0].width;
  std::vector<std::pair<int, std::int32_t>> waiting;
  for (int e = 0; e < count; ++e) {
    for (std::int32_t level = 0; level < effects[e].levels; ++level) {
      if (is_alone(e, level)) waiting.emplace_back(e, level);
    }
  }
  if (waiting.empty()) return 0;

  std::vector<std::vector<std::int64_t>> left(count);
  for (int e = 0; e < count; ++e) {
    left[e].resize(effects[e].levels);
    cells.for_each([&](auto group, auto cell) { left[e][cells.code(e, group, cell)] ^= cell; });
  }
  std::vector<std::int64_t> dropped;
  std::vector<double> row(width);
  while (!waiting.empty()) {
    const auto [effect, lone_level] = waiting.back();
    waiting.pop_back();
    if (!is_alone(effect, lone_level)) continue;
    checkpoint(200 * count);
    const std::int64_t cell = dropped.emplace_back(left[effect][lone_level]);
    const auto group = static_cast<std::int32_t>(std::ranges::upper_bound(cells.starts, cell) -
                                                 cells.starts.begin() - 1);
    std::copy_n(effects[effect].row(0, lone_level), width, row.begin());
    for (int j = 0; j < width; ++j) squares[j] -= row[j] * row[j] / cells.weight(cell);
    auto slope = cells.slopes.begin();
    for (int e = 0; e < count; ++e) {
      const std::int32_t level = cells.code(e, group, cell);
      for (int c = 0; c < effects[e].components(); ++c) {
        const double value = c == 0 ? 1 : (*slope++)[cell];
        for (int j = 0; j < width; ++j) effects[e].row(c, level)[j] -= value * row[j];
      }
      left[e][level] ^= cell;
      if (is_alone(e, level)) waiting.emplace_back(e, level);
    }
  }
  std::ranges::sort(dropped);
  cells.remove(dropped);
  return std::ssize(dropped);
}

std::vector<Sets> connected_sets(const GroupedCells& cells, const std::vector<Effect>& effects,
                                 int counts, int threads) {
  std::vector<Sets> pairs;
  for (int second = 1; second < std::ssize(effects); ++second) {
    for (int first = 0; first < second; ++first) pairs.push_back({first, second, 0, {}, {}});
  }
  for_each_index(static_cast<int>(pairs.size()), 1.0 + cells.count(), threads,
                 [&](int k) { find_sets(cells, effects, counts, pairs[k]); });
  return pairs;
}

}  // namespace gramian
