// A preconditioner for effects that are weakly connected, as firms are by the workers who move.
//
// With the main effect eliminated, another effect's equations are the Laplacian of a graph on its
// levels. Eliminating a vertex joins all its neighbours to each other. Here a random tree with the
// same expectation stands in for that clique, which gives a Cholesky factor about as sparse as the
// graph (Gao, Kyng and Spielman, "Robust and practical solution of Laplacian equations by
// approximate elimination", 2023). A clique that is mostly there already is taken exactly.
#pragma once

#include "gramian/absorb/cells.hpp"

namespace gramian {

class LaplacianFactor {
 public:
  struct Edge {
    std::int32_t to;
    double weight;
  };

  // The random choices are the same in every run.
  LaplacianFactor(const GroupedCells& cells, int effect, std::int32_t levels, int threads);

  // In place, on a row of kMaxLanes for each level. One level of each connected set gets zeros.
  void solve(double* rows) const;

 private:
  struct Pivot {
    std::int32_t vertex;
    double inverse;
    std::size_t end;  // Of its shares.
  };

  std::vector<Pivot> pivots_;
  std::vector<Edge> shares_;  // The weights of each pivot's edges, over their sum.
};

}  // namespace gramian
