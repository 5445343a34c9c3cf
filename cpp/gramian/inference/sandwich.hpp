// The sums behind a robust covariance, in pieces that merge.
//
// A row's score is its residual times its score row. White's covariance, Newey and West's and the
// clustered ones are each R M R', where the bread R R' is the classical covariance at unit scale
// and the middle M sums products of scores. A Sandwich knows of no model: its summers are given
// score rows and residuals, and `finish` in covariance.hpp is given the bread.
//
// The residuals are orthogonal to the score rows. So if some combination of those is zero outside
// one row or one cluster, the scores are zero along it whatever the noise there: the sandwich is
// blind in that direction, and can give no variance for a figure that has a part in it.
#pragma once

#include <memory>

#include "gramian/inference/level_cells.hpp"
#include "gramian/inference/middle.hpp"
#include "gramian/inference/window_sums.hpp"

namespace gramian {

// A row or a cluster that leaves less than this of some direction to the others has all of it.
constexpr double kBlindBelow = 1e-8;

enum class CovKind { HC0, HC1, HC2, HC3, HAC, cluster, CR3 };

// What is summed.
struct SandwichPlan {
  CovKind kind = CovKind::HC0;
  int lags = 0;
  int targets = 0;
  int width = 0;          // Of a score row. If there are levels, its last entry is its level's own.
  int levels = 0;         // Level 0 counts: see LevelAxes.
  bool whitened = false;  // Whether score rows are in whitened coordinates already.
  bool repeats = false;   // With lags, whether a row's weight repeats it in place.

  bool operator==(const SandwichPlan&) const = default;
  bool clustered() const { return kind == CovKind::cluster || kind == CovKind::CR3; }
  int shared() const { return width - (levels > 0); }
  // A cluster's sums are its scores for each target and, if they are whitened, its leverage.
  int cluster_width() const { return targets * width + whitened; }
  // A cell's are the sums of own * residual for each target and of own^2, which is the cell's share
  // of its level. For CR3, those of own * each shared coordinate follow.
  int cell_width() const { return targets + 1 + (kind == CovKind::CR3 ? shared() : 0); }
};

// The products of a cluster's rows [shared coordinates | residuals]. The rows wait until they would
// take more room than their products.
struct ClusterGram {
  std::vector<double> waiting;
  Matrix products;

  void merge(const ClusterGram& other, int width);
  void multiply_out(int width);
};

// How whitened scores move the parameters. Each parameter is in units of its `size`, so that no
// square leaves the range of a double.
struct Bread {
  Matrix axes;  // The shared coordinates, as combinations of score rows that are not whitened.
  Matrix root;  // Parameters by shared coordinates.
  // For each level, how its own coordinate moves its parameter, which is `base` + the level.
  std::vector<double> gains;
  int base = 0;
  std::vector<double> sizes;  // NaN for a parameter that cannot be estimated.
  std::vector<double> sigma;  // For each target, the unit of its residuals.
  double inflation = 1;       // About the factor by which `axes` multiply the rounding of products.
};

// Of some consecutive rows. One that has only its plan is the identity of `merge`.
struct Sandwich {
  Sandwich() = default;
  explicit Sandwich(const SandwichPlan& plan, std::int32_t cluster_count = 0);

  SandwichPlan plan;
  Middle blind;  // The sum of v v' over unit vectors in the blind directions found so far.

  // Without clusters, for each target. With both lags and levels, rows go pair by pair: see
  // row_summers.cpp.
  std::vector<WindowSums> windows;
  std::vector<Matrix> by_level;  // With levels but no lags: as in a Middle.

  // With clusters, for each place: the number of its cluster, or -1 if it has no row that counts.
  std::vector<std::int32_t> clusters;
  Array<double> cluster_sums;      // Places by plan.cluster_width(). CR3 has none,
  std::vector<ClusterGram> grams;  // and these instead.
  LevelCells cells;                // Their clusters are places.
  bool cleared = false;      // Whether some rows have shown that no cluster has a blind direction.
  Array<double> probe_sums;  // Places by plan.width: see blind.hpp.
  bool lacks_probe = false;  // Whether some rows were summed without it.

  std::int64_t cluster_count() const;
  Vectors cluster_scores(int target) const;  // For each place, in the shared coordinates.
  // The share of a cell's level that lies in other clusters.
  double elsewhere(std::size_t cell) const { return 1 - cells[cell][plan.targets]; }

  // Becomes the sums of these rows followed by the other's. Each of its clusters goes to the place
  // of that number, or to places[that number].
  void merge(const Sandwich& other, std::span<const std::int32_t> places = {});
};

// The sums of the parts' rows in turn, with places for `count` clusters. See Sandwich::merge.
Sandwich joined(const std::vector<const Sandwich*>& parts,
                const std::vector<std::span<const std::int32_t>>& places, std::int32_t count);

// Some rows, as a summer takes them. In a row that does not count, all numbers are zero.
struct ScoreTile {
  Tile rows;            // The score rows, times the roots of the weights.
  Tile residuals;       // A column for each target.
  const double* roots;  // Of the weights.
  const int* levels;
  const std::int32_t* clusters;  // -1 for a row to leave out.
  const double* probe;           // The rows' products with it, or null.
};

// Makes the Sandwich of consecutive tiles.
class ScoreSummer {
 public:
  virtual ~ScoreSummer() = default;
  // Throws std::invalid_argument for a weight that repeats a row but is not a whole number.
  virtual void add(const ScoreTile& tile) = 0;
  virtual Sandwich finish() = 0;
};

std::unique_ptr<ScoreSummer> make_row_summer(const SandwichPlan& plan);
// `table` has a zero for each cluster, and has them again after `finish`. If it is empty, each run
// of a cluster's rows gets a place of its own. `expected` is about the number of places.
std::unique_ptr<ScoreSummer> make_cluster_summer(const SandwichPlan& plan,
                                                 std::span<std::int32_t> table,
                                                 std::int64_t expected);
// With a place for each of `count` clusters. Not for CR3 or levels, nor to leave out rows that
// count.
std::unique_ptr<ScoreSummer> make_summer_by_number(const SandwichPlan& plan, std::int32_t count);

// `first` becomes the sums of its rows followed by those of `second`, which went pair by pair.
void join_pairs(WindowSums& first, const WindowSums& second, int lags);

}  // namespace gramian
