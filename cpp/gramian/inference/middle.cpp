#include "gramian/inference/middle.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/algebra.hpp"

namespace gramian {

void Middle::add_outer(std::span<const double> vector, std::span<const Own> owns, int levels) {
  const auto size = static_cast<int>(vector.size());
  if (empty()) *this = {Matrix(size, size), Matrix(levels, size + 1), {}};
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < size && vector[i] != 0; ++j) shared[i][j] += vector[i] * vector[j];
  }
  for (const auto& [level, value] : owns) {
    for (int j = 0; j < size; ++j) by_level[level][j] += value * vector[j];
    by_level[level][size] += square(value);
  }
  checkpoint(std::int64_t{4} * size * (size + std::ssize(owns)));
}

// The indicator of level 0 is the first shared coordinate.
void Middle::add_level(int level, int shared_count, int levels) {
  std::vector<double> vector(shared_count);
  vector[0] = level == 0;
  const Own own{level, level > 0};
  add_outer(vector, {&own, 1}, levels);
}

void Middle::add(const Middle& other) {
  if (other.empty()) return;
  if (empty()) return void(*this = other);
  add_to(shared, other.shared);
  add_to(by_level, other.by_level);
}

Matrix Middle::whole() const {
  const int size = shared.rows(), levels = by_level.rows();
  if (levels == 0) return shared;
  Matrix out = block_of(shared, 0, 0, size + levels - 1, size + levels - 1);
  for (int level = 1; level < levels; ++level) {
    const int row = size + level - 1;
    for (int j = 0; j < size; ++j) out[row][j] = out[j][row] = by_level[level][j];
    if (among.rows() > 0) std::copy_n(among[level] + 1, levels - 1, out[row] + size);
    out[row][row] = own(level);
    checkpoint(20 * size + 4 * levels);
  }
  return out;
}

}  // namespace gramian
