// A symmetric matrix in whitened coordinates: a sum of outer products, such as a sandwich's middle.
#pragma once

#include <span>
#include <vector>

#include "gramian/base/matrix.hpp"

namespace gramian {

// The coordinates are the shared ones and then, if there are levels, each level's own: see
// LevelAxes. Level 0 has none, so its rows and columns here are zeros.
struct Middle {
  // A level, and a vector's entry in that level's own coordinate.
  using Own = std::pair<int, double>;

  Matrix shared;
  Matrix by_level;  // For each level, its products with the shared coordinates and then itself.
  Matrix among;     // Levels by levels; or empty, if no two levels have a product.

  bool empty() const { return shared.rows() == 0; }
  double own(int level) const { return by_level[level][shared.rows()]; }

  // Adds v v' but for `among`, where v has these shared and own entries among so many levels.
  void add_outer(std::span<const double> vector, std::span<const Own> owns, int levels);
  // Adds the same for the indicator of one level, scaled to unit length.
  void add_level(int level, int shared_count, int levels);
  // Adds another but for `among`. Either may be empty.
  void add(const Middle& other);
  // As one matrix, without level 0.
  Matrix whole() const;
};

}  // namespace gramian
