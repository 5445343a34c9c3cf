#include "gramian/robust/probe.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/robust/elemental.hpp"
#include "gramian/robust/sizes.hpp"

namespace gramian::robust {

Probe::Probe(const double* direction, const Coordinates& coordinates) {
  int end = 1 + coordinates.terms;
  while (first_ + 1 < end && direction[first_] == 0) ++first_;
  while (end - 1 > first_ && direction[end - 1] == 0) --end;
  coefficients_.assign(direction + first_, direction + end);
  for (int j = first_; j < end && !lone(); ++j) {
    tolerance_ += 1e-6 * std::abs(direction[j]) * coordinates.unit[j];
  }
}

void Probe::move(double* coefficients, double amount) const {
  for (int j = first_; const double part : coefficients_) coefficients[j++] += amount * part;
}

double Probe::median_ratio(const ExcerptBlock& block, const double* values) const {
  std::vector<double> scratch(block.padded_rows), ratios;
  for_each_hit(block, scratch.data(), [&](int i, double value) {
    if (std::isfinite(values[i] / value)) ratios.push_back(values[i] / value);
  });
  return ratios.empty() ? 0 : select(ratios, std::ssize(ratios) / 2);
}

std::vector<Probe> sparse_probes(const ExcerptBlock& block, const Coordinates& coordinates,
                                 int hits, Random& random) {
  std::vector<Probe> probes;
  std::vector<double> scratch(block.padded_rows);
  const auto keep_if_sparse = [&](const Probe& probe) {
    checkpoint(std::int64_t{block.rows} * (probe.lone() ? 1 : block.columns));
    int found = 0;
    probe.for_each_hit(block, scratch.data(), [&](int, double) { ++found; });
    if (found < hits) probes.push_back(probe);
  };
  for (int j = 1; j <= coordinates.terms; ++j) {
    std::vector<double> column(1 + coordinates.terms);
    column[j] = 1;
    if (!coordinates.intercept) column[0] = -coordinates.origin()[j];
    keep_if_sparse({column.data(), coordinates});
  }
  // The directions that random rows are the last to pin down are those that few rows bear on.
  const std::size_t columns = probes.size();
  Elemental elemental(block, coordinates);
  const int parameters = coordinates.terms + coordinates.intercept;
  for (int attempt = 0; attempt < 4; ++attempt) {
    elemental.draw(random, parameters - 1, std::max(150, 3 * parameters));
    Matrix directions = elemental.free_directions();
    for (int k = 0; k < directions.rows(); ++k) {
      if (Probe(directions[k], coordinates).lone()) continue;
      // A relation found without a rare category's rows is broken by them too, until it is mended.
      combine_kernels().combine(block, 0, 1 + coordinates.terms, directions[k], -1, nullptr,
                                scratch.data());
      for (const Probe& column : std::span(probes).first(columns)) {
        column.move(directions[k], column.median_ratio(block, scratch.data()));
      }
      keep_if_sparse({directions[k], coordinates});
    }
  }
  return probes;
}

bool Probe::recentre(Hyperplane& plane, const ExcerptBlock& block, double cutoff) const {
  std::vector<double> residuals(block.padded_rows), scratch(block.padded_rows);
  bool moved = false;
  for (int y = 0; y < plane.rows(); ++y) {
    checkpoint(std::int64_t{block.rows} * block.columns);
    combine_kernels().combine(block, 0, plane.columns(), plane[y], -1,
                              block.column(plane.columns() + y), residuals.data());
    const auto share_fitted = [&](double amount) {
      int hits = 0, fitted = 0;
      for_each_hit(block, scratch.data(), [&](int i, double value) {
        ++hits;
        fitted += std::abs(residuals[i] - amount * value) <= cutoff;
      });
      return hits > 0 ? 1.0 * fitted / hits : 1;
    };
    const double before = share_fitted(0);
    if (before > 0.5) continue;
    const double median = median_ratio(block, residuals.data());
    if (before > 0 && share_fitted(median) <= 0.5) continue;
    move(plane[y], median);
    moved = true;
  }
  return moved;
}

}  // namespace gramian::robust
