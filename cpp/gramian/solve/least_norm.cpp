// The solutions are those of u + T v = b, for coefficients u of the independent terms and v of
// the dependent ones. The least has (I + T T') u = b and v = T' u, or equally (I + T' T) v = T' b
// and u = b - T v: the smaller system is solved. Mixed units can make T huge and both of them
// hopeless, so terms first change sides until T is small.
#include "gramian/solve/least_norm.hpp"

#include <algorithm>

#include "gramian/base/interrupt.hpp"
#include "gramian/solve/factor.hpp"

namespace gramian {
namespace {

// Rows of [T | b], over the independent terms that take part in some dependence.
struct Tableau {
  std::vector<int> row_terms, column_terms;
  std::vector<WideArray> rows;

  Tableau(std::span<const Dependence> dependences, std::span<const WideArray> solutions) {
    std::vector<int> row_of(solutions[0].size(), -1);
    for (const Dependence& dependence : dependences) {
      if (!dependence.terms.empty()) column_terms.push_back(dependence.term);
    }
    int column = 0;
    for (const Dependence& dependence : dependences) {
      for (std::size_t k = 0; k < dependence.terms.size(); ++k) {
        const int term = dependence.terms[k];
        if (row_of[term] < 0) {
          row_of[term] = static_cast<int>(rows.size());
          row_terms.push_back(term);
          WideArray& row = rows.emplace_back(width() + std::ssize(solutions));
          for (int y = 0; y < std::ssize(solutions); ++y) row.set(width() + y, solutions[y][term]);
        }
        rows[row_of[term]].set(column, dependence.coefficients[k]);
      }
      column += !dependence.terms.empty();
    }
  }

  int width() const { return static_cast<int>(column_terms.size()); }
  int height() const { return static_cast<int>(rows.size()); }

  // A Gauss-Jordan step on the row's largest entry, if that is large.
  void shrink(int i) {
    const double* entries = rows[i].begin().hi;
    const auto j = std::ranges::max_element(entries, entries + width(), {},
                                            [](double e) { return std::abs(e); }) -
                   entries;
    if (std::abs(entries[j]) <= 4) return;
    const Wide reciprocal = Wide{1} / rows[i][j];
    rows[i].set(j, Wide{1});
    for (int k = 0; k < rows[i].size(); ++k) rows[i].set(k, rows[i][k] * reciprocal);
    for (WideArray& row : rows) {
      if (&row == &rows[i]) continue;
      const Wide multiple = row[j];
      row.set(j, {});
      add_scaled(row.begin(), -multiple, rows[i].begin(), row.size());
    }
    std::swap(row_terms[i], column_terms[j]);
  }
};

// Of I + A A', where A has the first `length` entries of each of `lines` as a row.
std::unique_ptr<Factor> factor_with_identity(const std::vector<WideArray>& lines, int length) {
  const int order = static_cast<int>(lines.size());
  Symmetric system(order);
  Yardsticks yardsticks{{}, std::vector<double>(order)};
  for (int i = 0; i < order; ++i) {
    system.fill_row(i, [&](int k) {
      return dot(lines[i].begin(), lines[k].begin(), length) + Wide{i == k ? 1.0 : 0.0};
    });
    yardsticks.spread.push_back(std::sqrt(system(i, i).hi));
    checkpoint(std::int64_t{20} * order * length);
  }
  return factor_carefully(system, yardsticks, order);
}

}  // namespace

void move_to_least_norm(std::span<const Dependence> dependences, std::span<WideArray> solutions) {
  Tableau tableau(dependences, solutions);
  const int height = tableau.height(), width = tableau.width();
  if (height == 0) return;
  for (int i = 0; i < height; ++i) {
    tableau.shrink(i);
    checkpoint(std::int64_t{20} * height * width);
  }
  const bool tall = height > width;
  std::vector<WideArray> columns(tall ? width : 0, WideArray(height));
  for (int j = 0; j < std::ssize(columns); ++j) {
    for (int i = 0; i < height; ++i) columns[j].set(i, tableau.rows[i][j]);
  }
  const auto factor =
      tall ? factor_with_identity(columns, height) : factor_with_identity(tableau.rows, width);
  for (int y = 0; y < std::ssize(solutions); ++y) {
    WideArray u(height), v(width);
    for (int i = 0; i < height; ++i) u.set(i, tableau.rows[i][width + y]);
    if (!tall) u = factor->solve(u.begin());
    for (int i = 0; i < height; ++i) add_scaled(v.begin(), u[i], tableau.rows[i].begin(), width);
    if (tall) {
      v = factor->solve(v.begin());
      for (int j = 0; j < width; ++j) add_scaled(u.begin(), -v[j], columns[j].begin(), height);
    }
    for (int i = 0; i < height; ++i) solutions[y].set(tableau.row_terms[i], u[i]);
    for (int j = 0; j < width; ++j) solutions[y].set(tableau.column_terms[j], v[j]);
  }
}

}  // namespace gramian
