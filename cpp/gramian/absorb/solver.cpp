#include "gramian/absorb/solver.hpp"

#include <algorithm>
#include <array>

#include "gramian/absorb/schur.hpp"
#include "gramian/base/wide.hpp"
#include "gramian/input/element.hpp"

namespace gramian {
namespace {

using Lanes = std::array<double, kMaxLanes>;

// These are squared norms of residuals, over that of the variable.
constexpr double kSolved = 1e-23;
// The system is singular, so the rounding of its sums is a floor under the residuals, past which
// the iteration drifts away. Below this size, one that has stopped falling has met that floor.
constexpr double kNearlySolved = 1e-19;
constexpr int kPatience = 25, kMostSteps = 20000;
// A step that leaves more of the residuals than this calls for the stronger preconditioner.
constexpr double kSlow = 0.15;

Lanes dot(const Array<double>& a, const Array<double>& b) {
  Lanes sums{};
  for (std::size_t k = 0; k < a.size(); k += kMaxLanes) {
    for (int j = 0; j < kMaxLanes; ++j) sums[j] += a[k + j] * b[k + j];
  }
  return sums;
}

// out = a + factors * b
void add_scaled(const Array<double>& a, Lanes factors, const Array<double>& b, Array<double>& out) {
  for (std::size_t k = 0; k < a.size(); k += kMaxLanes) {
    Lanes row;
    for (int j = 0; j < kMaxLanes; ++j) row[j] = a[k + j] + factors[j] * b[k + j];
    std::ranges::copy(row, &out[k]);
  }
}

// Preconditioned conjugate gradients. Each lane has its own steps, and stops for itself.
class Iteration {
 public:
  Iteration(SchurSystem& system, const Lanes& squares)
      : system_(system),
        squares_(squares),
        parameters_(zeros(system.size())),
        best_(parameters_),
        residuals_(parameters_),
        direction_(parameters_),
        work_(parameters_) {
    for (int j = 0; j < kMaxLanes; ++j) active_[j] = squares[j] > 0;
    least_.fill(kInfinity);
  }

  // Stores the effects, and returns the largest error.
  double run() {
    if (system_.size() > 0) {
      system_.find_residuals(parameters_, residuals_);
      turn(true);
    }
    for (int count = 1; count <= kMostSteps && system_.size() > 0 && is_active(); ++count) {
      step();
      const bool slow = turn(false) > kSlow;
      if (slow && count > 1 && system_.strengthen()) {
        least_.fill(kInfinity);
        turn(true);
      }
    }
    // The residuals that the steps kept up to date may have drifted from the true ones.
    system_.find_residuals(best_, residuals_);
    system_.store(best_);
    double error = 0;
    for (int j = 0; j < kMaxLanes; ++j) {
      double sum = 0;
      for (std::size_t k = 0; k < system_.inverse_norms().size(); ++k) {
        sum += square(residuals_[k * kMaxLanes + j]) * system_.inverse_norms()[k];
      }
      if (squares_[j] == 0) continue;
      error = std::max(error, std::isfinite(sum) ? std::sqrt(sum / squares_[j]) : kInfinity);
    }
    return error;
  }

 private:
  bool is_active() const { return std::ranges::count(active_, true) > 0; }

  void step() {
    system_.multiply(direction_, work_);
    const Lanes curvature = dot(direction_, work_);
    Lanes forward{}, back{};
    for (int j = 0; j < kMaxLanes; ++j) {
      active_[j] &= curvature[j] > 0;
      if (active_[j]) forward[j] = sizes_[j] / curvature[j];
      back[j] = -forward[j];
    }
    add_scaled(parameters_, forward, direction_, parameters_);
    add_scaled(residuals_, back, work_, residuals_);
  }

  // Judges the residuals and takes the next direction. Returns the most that a lane kept of them.
  double turn(bool afresh) {
    system_.precondition(residuals_, work_);
    const Lanes sizes = dot(residuals_, work_);
    Lanes kept{};
    std::array<bool, kMaxLanes> improved{};
    for (int j = 0; j < kMaxLanes; ++j) {
      if (!active_[j]) continue;
      improved[j] = sizes[j] < least_[j];
      least_[j] = std::min(least_[j], sizes[j]);
      stale_[j] = improved[j] ? 0 : stale_[j] + 1;
      const bool at_floor = least_[j] <= kNearlySolved * squares_[j] && stale_[j] >= kPatience;
      active_[j] = sizes[j] > kSolved * squares_[j] && !at_floor;
      if (active_[j] && !afresh) kept[j] = sizes[j] / sizes_[j];
    }
    for (std::size_t k = 0; k < best_.size(); k += kMaxLanes) {
      for (int j = 0; j < kMaxLanes; ++j) {
        if (improved[j]) best_[k + j] = parameters_[k + j];
      }
    }
    add_scaled(work_, kept, direction_, direction_);
    sizes_ = sizes;
    return std::ranges::max(kept);
  }

  SchurSystem& system_;
  const Lanes squares_;
  Array<double> parameters_, best_, residuals_, direction_, work_;
  Lanes sizes_{}, least_;  // Of the residuals, in the preconditioner's norm.
  std::array<bool, kMaxLanes> active_;
  std::array<int, kMaxLanes> stale_{};  // The steps since the least.
};

}  // namespace

SolvedEffects solve_effects(GroupedCells& cells, const std::vector<Effect>& effects,
                            std::span<const double> squares, int counts, int threads) {
  SolvedEffects solved;
  std::vector<LevelBasis> bases;
  for (int e = 0, first_slope = 0; e < std::ssize(effects); ++e) {
    const auto& norms =
        bases.emplace_back(cells, effects[e], e, first_slope, counts).inverse_norms();
    first_slope += effects[e].components() - 1;
    std::ranges::transform(norms, solved.determined.emplace_back(norms.size()).begin(),
                           [](double inverse) { return inverse > 0; });
  }
  SchurSystem system(cells, effects, bases, threads);
  for (int entry = 0; entry < effects[0].width; entry += kMaxLanes) {
    Lanes chosen;
    std::copy_n(&squares[entry], kMaxLanes, chosen.begin());
    system.choose_entries(entry);
    solved.error = std::max(solved.error, Iteration(system, chosen).run());
  }
  for (const LevelBasis& basis : bases) basis.restore();
  return solved;
}

}  // namespace gramian
