// The passes of stochastic steps that a fit takes on its objective.
#pragma once

#include "gramian/sgd/objective.hpp"

namespace gramian::sgd {

class Descent : public Objective {
 public:
  Descent(const RowPasses& rows, const Scales& seen, const Settings& settings, Floor floor = {});

  // One pass of plain steps from zero, at a falling rate. Returns their average.
  Vector descend(std::uint64_t pass) const;
  // One pass of steps whose noise is cancelled by the full gradient at their start (Johnson and
  // Zhang, 2013). Returns the move to their average.
  Vector correct(const Vector& gradient, std::uint64_t pass) const;
  // A bound from below on the curvature in the metric, or 0 if none is found.
  double least_curvature() const;

 private:
  Steps steps(bool with_y) const;
  Order order(bool shuffle, std::uint64_t pass) const;
  Vector share_pass(Steps steps, std::uint64_t pass) const;
  double unit() const { return static_cast<double>(seen.rows) / seen.weight; }

  std::int64_t batch_;
  Schedule schedule_;
};

}  // namespace gramian::sgd
