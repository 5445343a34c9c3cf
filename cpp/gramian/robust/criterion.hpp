// What each method asks of a fit. The sampling and reweighting loops know no more of it than this.
#pragma once

#include "gramian/input/element.hpp"
#include "gramian/robust/sizes.hpp"

namespace gramian::robust {

// Cutoffs in scales. The first three give 95% efficiency under Gaussian noise (the bisquare's to
// the digits customary for each method), and the last a breakdown point of 50%.
constexpr double kHuber = 1.345, kBisquare = 4.685, kFinalBisquare = 4.685061, kBreakdown = 1.54764;

struct Assessment {
  Loss loss;                // For the next step.
  double scale = 0;         // The yardstick for a step's length.
  double objective = kNaN;  // Less is better. NaN where there is none to descend.
  bool exact = false;       // The scale is no more than rounding.

  bool has_objective() const { return !std::isnan(objective); }
};

struct Criterion {
  enum class Kind {
    rescaled,   // `shape`, at `cutoff` times the MAD scale of the residuals.
    fixed,      // `shape`, at `cutoff`, which is 0 for an exact fit.
    smooth,     // The S-scale (Rousseeuw and Yohai, 1984).
    trimmed,    // The sum of the least squares that `coverage` holds (Rousseeuw, 1984).
    median,     // The largest of those.
    consensus,  // The sum of squares, each capped at `cutoff` (Torr and Zisserman, 2000).
  };

  Kind kind;
  Loss::Shape shape = Loss::Shape::hard;
  double cutoff = 0;
  double coverage = 0.5;  // h / n.
  int rank = 0;           // Of the design.

  bool trims() const { return kind == Kind::trimmed || kind == Kind::median; }
  std::int64_t covered(std::int64_t rows) const;  // h, for that many rows.
  // `floor` is the size of residual that rounding explains.
  Assessment judge(const Sizes& sizes, double floor) const;
  // A cheap stand-in for the objective, or infinity if that would not be below `bound`.
  double screen(const Sizes& sizes, double floor, double bound) const;
  // To screen below `bound`, a plane needs at least this share of the rows within this cutoff.
  struct Hurdle {
    double share, cutoff;
  };
  Hurdle hurdle(std::int64_t rows, double bound) const;
};

}  // namespace gramian::robust
