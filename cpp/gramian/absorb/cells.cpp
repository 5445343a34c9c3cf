#include "gramian/absorb/cells.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "gramian/base/random.hpp"
#include "gramian/base/threads.hpp"

namespace gramian {
namespace {

std::int64_t count_of(std::span<const KeyedRows> blocks) {
  std::int64_t count = 0;
  for (const KeyedRows& block : blocks) count += block.count;
  return count;
}

// Calls visit(row) for the rows of a block that count.
template <class Visit>
void for_each_row(const KeyedRows& block, Visit visit) {
  constexpr std::int64_t kStep = 1 << 16;
  const std::int32_t* const codes = block.codes[0];
  for (std::int64_t first = 0; first < block.count; first += kStep) {
    checkpoint(8 * kStep);
    for (std::int64_t row = first, end = std::min(first + kStep, block.count); row < end; ++row) {
      if (codes[row] >= 0) visit(row);
    }
  }
}

std::uint64_t hash_of(const KeyedRows& block, std::int64_t row) {
  std::uint64_t hash = 0;
  for (const std::int32_t* codes : block.codes) hash = random_bits(hash, codes[row]);
  for (const double* values : block.slopes) {
    hash = random_bits(hash, std::bit_cast<std::uint64_t>(values[row]));
  }
  return hash;
}

bool is_cell_of(const Cells& cells, std::int64_t cell, const KeyedRows& block, std::int64_t row) {
  bool same = true;
  for (std::size_t e = 0; e < cells.codes.size(); ++e) {
    same &= cells.codes[e][cell] == block.codes[e][row];
  }
  for (std::size_t s = 0; s < cells.slopes.size(); ++s) {
    same &= cells.slopes[s][cell] == block.slopes[s][row];
  }
  return same;
}

void append(Cells& cells, const KeyedRows& block, std::int64_t row) {
  for (std::size_t e = 0; e < cells.codes.size(); ++e) {
    cells.codes[e].emplace_back() = block.codes[e][row];
  }
  for (std::size_t s = 0; s < cells.slopes.size(); ++s) {
    cells.slopes[s].emplace_back() = block.slopes[s][row];
  }
  cells.weights.emplace_back() = 0;
}

// One field of the rows, by a counting sort. read(block, row) gives its value.
template <class T, class Read>
void sort_field(std::span<const KeyedRows> blocks, const GroupedCells& cells, Array<T>& out,
                Read read) {
  out.resize(cells.count());
  Array<std::int64_t> next = cells.starts;
  for (const KeyedRows& block : blocks) {
    const std::int32_t* const groups = block.codes[cells.main];
    for_each_row(block, [&](std::int64_t row) { out[next[groups[row]]++] = read(block, row); });
  }
}

template <class T>
void remove_from(Array<T>& values, std::span<const std::int64_t> listed) {
  if (values.empty()) return;
  auto kept = values.begin() + listed[0];
  for (std::size_t k = 0; k < listed.size(); ++k) {
    const auto end = k + 1 < listed.size() ? values.begin() + listed[k + 1] : values.end();
    kept = std::copy(values.begin() + listed[k] + 1, end, kept);
  }
  values.erase(kept, values.end());
}

}  // namespace

std::optional<Cells> merge_equal(std::span<const KeyedRows> blocks) {
  const std::int64_t most = std::min<std::int64_t>(count_of(blocks) / 2, 1 << 30);
  Cells cells;
  cells.codes.resize(blocks[0].codes.size());
  cells.slopes.resize(blocks[0].slopes.size());
  std::vector<std::int32_t> places(std::bit_ceil<std::uint64_t>(most + most / 2 + 2), -1);
  const std::uint64_t mask = places.size() - 1;
  std::int32_t cell = -1;
  for (const KeyedRows& block : blocks) {
    for_each_row(block, [&](std::int64_t row) {
      if (std::ssize(cells.weights) > most) return;
      // In a panel, most rows are like the one before.
      if (cell < 0 || !is_cell_of(cells, cell, block, row)) {
        std::uint64_t slot = hash_of(block, row) & mask;
        while (places[slot] >= 0 && !is_cell_of(cells, places[slot], block, row)) {
          slot = (slot + 1) & mask;
        }
        if (places[slot] < 0) {
          places[slot] = static_cast<std::int32_t>(cells.weights.size());
          append(cells, block, row);
        }
        cell = places[slot];
      }
      cells.weights[cell] += block.weights ? block.weights[row] : 1;
    });
  }
  if (std::ssize(cells.weights) > most) return {};
  return cells;
}

GroupedCells group_cells(std::span<const KeyedRows> blocks, const std::vector<Effect>& effects,
                         int threads) {
  GroupedCells cells;
  const auto largest = std::ranges::max_element(effects, {}, &Effect::parameters);
  cells.main = static_cast<int>(largest - effects.begin());
  cells.starts.resize(largest->levels + std::size_t{1});
  std::ranges::fill(cells.starts, 0);
  for (const KeyedRows& block : blocks) {
    const std::int32_t* const groups = block.codes[cells.main];
    for_each_row(block, [&](std::int64_t row) { ++cells.starts[groups[row] + 1]; });
  }
  std::partial_sum(cells.starts.begin(), cells.starts.end(), cells.starts.begin());

  std::vector<double> centres;
  for (const Effect& effect : effects) {
    centres.insert(centres.end(), effect.centres.begin(), effect.centres.end());
  }
  cells.codes.resize(effects.size());
  cells.slopes.resize(centres.size());
  const bool weighted = std::ranges::any_of(blocks, &KeyedRows::weights);
  const std::int64_t keys = std::ssize(effects), fields = keys + std::ssize(centres) + weighted;
  const auto sort = [&](int, std::int64_t field) {
    if (field == cells.main) return;
    if (field < keys) {
      sort_field(blocks, cells, cells.codes[field],
                 [=](const KeyedRows& block, auto row) { return block.codes[field][row]; });
    } else if (const std::int64_t s = field - keys; s < std::ssize(centres)) {
      sort_field(blocks, cells, cells.slopes[s], [&](const KeyedRows& block, auto row) {
        return block.slopes[s][row] - centres[s];
      });
    } else {
      sort_field(blocks, cells, cells.weights, [](const KeyedRows& block, auto row) {
        return block.weights ? block.weights[row] : 1;
      });
    }
  };
  parallel_for(fields, plan_threads(threads, fields, 2.0 * cells.count() * (fields - 1)), sort);
  return cells;
}

std::vector<std::int32_t> GroupedCells::cut(std::int64_t least) const {
  const auto most = std::clamp<std::uint64_t>(count() / (least + (1 << 15)), 1, 64);
  const auto parts = static_cast<int>(std::bit_floor(most));
  std::vector<std::int32_t> bounds;
  for (int part = 0; part < parts; ++part) {
    const auto start = std::ranges::lower_bound(starts, count() * part / parts);
    bounds.push_back(static_cast<std::int32_t>(start - starts.begin()));
  }
  bounds.push_back(groups());
  return bounds;
}

void GroupedCells::remove(std::span<const std::int64_t> listed) {
  if (listed.empty()) return;
  for (auto& values : codes) remove_from(values, listed);
  for (auto& values : slopes) remove_from(values, listed);
  remove_from(weights, listed);
  std::size_t before = 0;
  for (std::int64_t& start : starts) {
    while (before < listed.size() && listed[before] < start) ++before;
    start -= static_cast<std::int64_t>(before);
  }
}

}  // namespace gramian
