// The rows of some data as the points of a plot, which can be counted into cells without a copy.
#pragma once

#include <array>

#include "gramian/input/tile_reader.hpp"
#include "gramian/predict/predictor.hpp"

namespace gramian {

struct Points {
  // `predictor` is the first one, and `residual` is times the root of a precision weight.
  enum class Quantity { predictor, observed, fitted, residual };
  // The least and the greatest value across, then the same upward.
  using Box = std::array<double, 4>;

  struct Axis {
    Quantity quantity;
    Wide origin;  // Subtracted before rounding, so that a narrow range far from 0 stays apart.
  };

  // Throws std::invalid_argument unless the data suits the predictor, and has this target.
  Points(const Data& data, const Predictor& predictor, int target, Axis across, Axis up,
         bool frequency, int threads);

  // The number of rows that count, and their bounds.
  std::pair<std::int64_t, Box> survey() const;
  // How many observations fall in each cell of the box, from the lower left.
  Matrix count(const Box& box, int rows, int columns) const;
  // Across, up and the number of observations, for each row that counts.
  std::vector<double> list() const;

 private:
  template <class Start, class Visit, class Merge>
  void reduce(double chunk_cost, Start start, Visit visit, Merge merge) const;
  void measure(const Tile& tile, const double* residuals, Axis axis, double* out) const;

  const Data& data_;
  const Predictor& predictor_;
  int target_;
  Axis across_, up_;
  bool frequency_;
  int threads_;
};

}  // namespace gramian
