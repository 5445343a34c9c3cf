#include "gramian/inference/jackknife.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/algebra.hpp"

namespace gramian {
namespace {

// One cluster's equations (I - H) x = s. Among the levels' own coordinates H is diagonal, so they
// are eliminated first: with b a cell's products with the shared coordinates, c its score and d the
// share of its level that lies elsewhere, that level's entry of x is (c + b . the shared ones) / d.
class Equations {
 public:
  Equations(const Sandwich& sums, std::int32_t place, std::span<const std::size_t> cells)
      : sums_(sums), shared_(sums.plan.shared()), targets_(sums.plan.targets), rest_(shared_) {
    ClusterGram gram = sums.grams[place];
    gram.multiply_out(shared_ + targets_);
    products_ = std::move(gram.products);
    for (const std::size_t cell : cells) {
      if (sums.cells.levels[cell] > 0 && sums.elsewhere(cell) >= kBlindBelow) open_.push_back(cell);
    }
    for (const std::size_t cell : open_) eliminate(cell);
    for (int i = 0; i < shared_; ++i) {
      rest_.fill_row(i, [&](int j) { return Wide{(i == j) - products_[i][j]}; });
    }
    factor_ = factor_above(rest_, kBlindBelow, 1);
  }

  // Writes the shared entries of x for a target, and the own ones among the cells' sums.
  void solve(int y, double* shared_out, LevelCells& cells_out) const {
    WideArray scores(shared_);
    std::copy_n(products_[shared_ + y], shared_, scores.begin().hi);
    std::copy_n(factor_->solve(scores.begin()).begin().hi, shared_, shared_out);
    for (const std::size_t cell : open_) {
      cells_out[cell][y] = own_entry(cell, sums_.cells[cell][y], shared_out);
    }
  }

  Middle blind() const {
    Middle found;
    const int levels = sums_.plan.levels;
    const Matrix vectors = null_vectors(*factor_, shared_);
    for (int k = 0; k < vectors.rows(); ++k) {
      std::vector<Middle::Own> owns;
      for (const std::size_t cell : open_) {
        owns.emplace_back(sums_.cells.levels[cell], own_entry(cell, 0, vectors[k]));
      }
      found.add_outer({vectors[k], vectors[k + 1]}, owns, levels);
    }
    return found;
  }

 private:
  const double* crossed(std::size_t cell) const { return sums_.cells[cell] + targets_ + 1; }

  void eliminate(std::size_t cell) {
    const double* const b = crossed(cell);
    for (int i = 0; i < shared_ + targets_; ++i) {
      const double factor =
          (i < shared_ ? b[i] : sums_.cells[cell][i - shared_]) / sums_.elsewhere(cell);
      for (int j = 0; j < shared_; ++j) products_[i][j] += factor * b[j];
    }
    checkpoint(4 * shared_ * (shared_ + targets_));
  }

  double own_entry(std::size_t cell, double score, const double* shared_entries) const {
    for (int j = 0; j < shared_; ++j) score += crossed(cell)[j] * shared_entries[j];
    return score / sums_.elsewhere(cell);
  }

  const Sandwich& sums_;
  int shared_, targets_;
  std::vector<std::size_t> open_;  // The cells of levels that other clusters have too.
  Matrix products_;
  Symmetric rest_;
  std::unique_ptr<Factor> factor_;
};

}  // namespace

Sandwich leave_clusters_out(const Sandwich& sums, int threads) {
  SandwichPlan plan = sums.plan;
  plan.kind = CovKind::cluster;
  const auto count = static_cast<std::int32_t>(sums.clusters.size());
  Sandwich moves(plan, count);
  moves.clusters = sums.clusters;
  moves.cells = sums.cells.first_sums(plan.cell_width());
  const Runs runs(sums.cells.clusters, count);
  const double cost = 2000 + plan.width * (100 + 5.0 * plan.width + product_cost(plan.width));
  const std::int32_t group = 1 + static_cast<std::int32_t>(200e3 / cost);
  const auto solve = [&](int, std::int64_t task) {
    Middle blind;
    for (std::int64_t k = task * group; k < std::min<std::int64_t>(count, (task + 1) * group);
         ++k) {
      if (sums.clusters[k] < 0) continue;
      const Equations equations(sums, static_cast<std::int32_t>(k), runs[k]);
      for (int y = 0; y < plan.targets; ++y) {
        equations.solve(y, &moves.cluster_sums[k * plan.cluster_width() + y * plan.width],
                        moves.cells);
      }
      blind.add(equations.blind());
    }
    return blind;
  };
  const std::int32_t tasks = ceil_div(count, group);
  reduce_in_order(tasks, plan_threads(threads, tasks, count * cost), solve,
                  [&](const Middle& blind) { moves.blind.add(blind); });
  return moves;
}

}  // namespace gramian
