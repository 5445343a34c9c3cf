// The sampling loop: draw planes through random rows, screen them, and refine the best.
#pragma once

#include "gramian/robust/probe.hpp"
#include "gramian/robust/reweight.hpp"
#include "gramian/robust/subsample.hpp"

namespace gramian::robust {

constexpr double kAbsurd = 1e6;  // A distance, in median distances.

// Least squares on the rows of a subsample that are not absurdly far from its centre.
Solution plain_fit(Subsample& sample);

class Search {
 public:
  // How many candidates are drawn at least, are given two steps, are followed to the end, and
  // serve to shake the best out of a local minimum.
  struct Effort {
    int trials, shortlist, finalists, shakes;
    double risk = 0.01;  // Of missing a better consensus, once most rows agree with one.
  };

  Search(Subsample& sample, Random& random);

  int rank() const { return rank_; }
  // The best plane found. Under the consensus criterion the number of trials adapts to the share
  // of inliers seen so far.
  Estimate run(const Criterion& criterion, Effort effort);
  void add_start(Hyperplane plane) { starts_.push_back(std::move(plane)); }
  // Brings back to the plane the categories that it has lost. False if it changed nothing.
  bool recentre(Hyperplane& plane, const Assessment& assessment);
  // Throws if too few rows are within `cutoff` for the trials of the last run.
  void check_consensus(const Hyperplane& plane, double cutoff);
  // Throws unless the rows within `cutoff` of an exact fit determine it.
  void check_exact(const Hyperplane& plane, double cutoff);

 private:
  struct Candidate {
    double score;
    Hyperplane plane;
  };

  void draw_planes(int count, const std::function<void(Hyperplane)>& visit);
  std::vector<Candidate> screen(const Criterion& criterion, Effort effort);
  bool has_a_chance(const Hyperplane& plane, Criterion::Hurdle hurdle);
  void shake(Estimate& best, const Criterion& criterion, std::span<const Candidate> others);
  bool anchor(Hyperplane& plane, double reach);
  // The trials after which a draw of inliers alone has been missed with probability `risk`.
  double trials_for(double share, double risk) const;
  double share_within(const Hyperplane& plane, double cutoff);

  Subsample& sample_;
  Random& random_;
  int rank_ = 0;
  std::vector<Probe> probes_;
  int trials_ = 0;  // Those of the last run.
  std::vector<Hyperplane> starts_;
};

}  // namespace gramian::robust
