#include "gramian/robust/coordinates.hpp"

#include <algorithm>
#include <numeric>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/robust/excerpt_block.hpp"
#include "gramian/robust/sizes.hpp"

namespace gramian::robust {
namespace {

constexpr double kArithmetic = 64 * 0x1p-53;
// A large offset makes the rounding of the input look coarse even where, as for whole timestamps,
// there was none. Residuals above this fraction of the effects are never put down to it.
constexpr double kCoarsest = 2e-6;
// Nor are those above this fraction of the targets' spread, or huge coefficients that cancel
// would make any fit exact.
constexpr double kLargestFloor = 1e-4;

// One of the column's own values, exactly.
Wide median_of(const Column& column, std::int64_t rows) {
  checkpoint(100 * rows);
  std::vector<double> hi(rows), lo(rows), ties;
  column.read_exactly(column.segments[0], hi.data(), lo.data());
  std::vector<double> order = hi;
  const double middle = select(order, rows / 2);
  std::int64_t index = rows / 2;
  for (std::int64_t i = 0; i < rows; ++i) {
    index -= hi[i] < middle;
    if (hi[i] == middle) ties.push_back(lo[i]);
  }
  const Wide value{middle, select(ties, index)};
  return column.scale.hi == 1 ? value : value * column.scale;
}

// Of a column's unweighted values: the median size, and the median and least of those not 0.
struct Deviations {
  double median = 0, nonzero = 1, least = 0;
};

Deviations deviations(const ExcerptBlock& block, int j) {
  std::vector<double> sizes(block.rows);
  for (int i = 0; i < block.rows; ++i) {
    const double size = std::abs(block.column(j)[i] / block.column(0)[i]);
    sizes[i] = size < kInfinity ? size : std::numeric_limits<double>::max();
  }
  std::erase(sizes, 0.0);
  const std::int64_t count = std::ssize(sizes), middle = count - 1 - block.rows / 2;
  if (count == 0) return {};
  const double nonzero = select(sizes, (count - 1) / 2);
  const std::span lower = std::span(sizes).first((count + 1) / 2);
  return {middle < 0 ? 0 : select(lower, middle), nonzero, std::ranges::min(lower)};
}

}  // namespace

Coordinates::Coordinates(Data sample, bool intercept, int degree, int threads)
    : intercept(intercept) {
  const auto find_centre = [&] {
    centre = WideArray(sample.variables());
    for_each_index(sample.variables(), 2.0 * sample.rows, threads, [&](int j) {
      if (const Column* column = sample.source(j)) centre.set(j, median_of(*column, sample.rows));
    });
  };
  find_centre();
  if (degree > 0) {
    const double spread = deviations(ExcerptBlock(sample, centre.begin()), 1).nonzero;
    sample.basis = basis = PowerBasis{degree, centre[0], std::ldexp(0.5, -std::ilogb(spread))};
    find_centre();
  }
  terms = sample.terms();
  targets = sample.targets();

  const ExcerptBlock block(sample, centre.begin());
  std::vector<double> roots(block.column(0), block.column(0) + block.rows);
  root = select(roots, block.rows / 2);
  std::vector<Deviations> spreads(sample.variables());
  for_each_index(sample.variables(), 2.0 * sample.rows, threads,
                 [&](int j) { spreads[j] = deviations(block, 1 + j); });
  unit = deviation_ = {1};
  input_error_ = {0};
  rounding = kArithmetic;
  for (int j = 0; j < sample.variables(); ++j) {
    const auto [of_all, of_nonzero, least] = spreads[j];
    const double precision = 2 * (sample.source(j) ? *sample.source(j) : sample.x[0]).rounding();
    deviation_.push_back(j >= terms ? std::max(of_all, least) : of_all);
    unit.push_back(of_nonzero);
    input_error_.push_back(precision * (std::abs(centre[j].hi) + 2 * of_all));
    if (j >= terms) rounding = std::max(rounding, precision);
  }
}

Hyperplane Coordinates::plane_of(const Solution& solution) const {
  const Predictor& fit = solution.predictor;
  Hyperplane plane(targets, 1 + terms);
  for (int y = 0; y < targets; ++y) {
    Wide level = fit.centre[terms + y] - centre[terms + y];
    for (int j = 0; j < terms; ++j) {
      plane[y][1 + j] = fit.slopes[y][j];
      level += Wide{fit.slopes[y][j]} * (centre[j] - fit.centre[j]);
    }
    plane[y][0] = level.hi;
  }
  return plane;
}

Matrix Coordinates::params_of(const Hyperplane& plane) const {
  const Expansion table = basis ? expand_t_in_x(*basis) : Expansion{};
  Matrix params(targets, terms + intercept);
  for (int y = 0; y < targets; ++y) {
    WideArray b(1 + terms);
    b.set(0, centre[terms + y] + Wide{plane[y][0]});
    for (int j = 0; j < terms; ++j) {
      b.set(1 + j, Wide{plane[y][1 + j]});
      b.set(0, b[0] - b[1 + j] * centre[j]);
    }
    for (int j = !intercept; j <= terms; ++j) {
      params[y][j - !intercept] = (basis ? dot(table[j].begin(), b.begin(), 1 + terms) : b[j]).hi;
    }
  }
  return params;
}

std::vector<double> Coordinates::origin() const {
  std::vector<double> row{1};
  for (int j = 0; j < terms + targets; ++j) {
    row.push_back(basis && j < terms ? row.back() * -basis->centre.hi * basis->gain
                                     : -centre[j].hi);
  }
  return row;
}

double Coordinates::effects(const Hyperplane& plane, const std::vector<double>& by_column) const {
  double sum = 0;
  for (int y = 0; y < targets; ++y) {
    sum += by_column[1 + terms + y];
    for (int j = 0; j <= terms; ++j) sum += std::abs(plane[y][j]) * by_column[j];
  }
  return sum * root;
}

double Coordinates::noise(const Hyperplane& plane) const {
  return kArithmetic * effects(plane, deviation_);
}

// A dummy is 0 in a typical row, but the rounding of its coefficient moves the fit all the same.
double Coordinates::jitter(const Hyperplane& plane) const {
  return std::max(noise(plane), kArithmetic / 16 * extent(plane));
}

double Coordinates::floor(const Hyperplane& plane) const {
  const double input =
      std::min(effects(plane, input_error_), kCoarsest * effects(plane, deviation_));
  const double spread = std::accumulate(deviation_.end() - targets, deviation_.end(), 0.0) * root;
  return std::min(noise(plane) + input, spread > 0 ? kLargestFloor * spread : kInfinity);
}

}  // namespace gramian::robust
