// What a finished robust covariance gives on demand. Each function throws std::invalid_argument
// unless the covariance has the shapes of that model.
#pragma once

#include "gramian/inference/covariance.hpp"
#include "gramian/inference/whitening.hpp"

namespace gramian {

// For each target, the covariance matrix of the parameters. With levels, that needs the bread.
std::vector<Matrix> covariance_matrices(const Covariance& covariance, const Bread* bread,
                                        int threads);

// For each target, Wald's F against a model of the constant alone, or of nothing; NaN if the data
// cannot give the variances of all that is tested. `whitening` must take every column.
std::vector<double> wald_statistics(const Covariance& covariance, const Whitening& whitening,
                                    int threads);

// Middles as quadratic forms of a tile's rows. `shared` is a lower triangle as wide as such a row,
// and `by_level` has that triangle's last row for each level.
struct RowForms {
  bool whitened = true;  // If not, `middles` are those of the tile's own columns.
  std::vector<Middle> middles;
  Middle blind;
};

RowForms row_forms(const Covariance& covariance, const Whitening& whitening, int threads);

// A target's middle and the blind directions, each as one matrix in the coordinates of a whitening
// that has every column. The second is empty if there are none.
std::vector<Matrix> whole_middles(const Covariance& covariance, const Whitening& whitening,
                                  int target, int threads);

}  // namespace gramian
