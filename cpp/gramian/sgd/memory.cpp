#include "gramian/sgd/memory.hpp"

#include "gramian/moments/accumulate.hpp"
#include "gramian/sgd/feed.hpp"
#include "gramian/sparse/moments.hpp"

namespace gramian::sgd {
namespace {

template <class Visit>
void for_each_array(HeldRows& rows, const HeldRows& more, Visit visit) {
  visit(rows.y, more.y);
  visit(rows.weights, more.weights);
  visit(rows.values, more.values);
  visit(rows.lengths, more.lengths);
  visit(rows.indices, more.indices);
}

Column column_of(const double* values, std::int64_t count) {
  const Strided packed{reinterpret_cast<const std::byte*>(values), sizeof(double)};
  return {.segments = {Segment{0, count, packed, {}}}};
}

// Blocks of rows are made dense, less the means of the full columns, which keeps their digits.
Moments accumulate_densely(const SparseData& x, const Scales& scales, int threads) {
  constexpr int kBlockRows = 1024;
  const int terms = x.columns;
  const ColumnShifts shifts(
      full_columns(x), [&](int j) { return scales.mean[j]; }, scales.mean[terms]);
  SparseReader reader(x, &shifts);
  Moments sum(terms, 1);
  for (std::int64_t first = 0; first < x.rest.rows; first += kBlockRows) {
    Data block;
    block.rows = std::min<std::int64_t>(kBlockRows, x.rest.rows - first);
    Matrix dense(terms + 2, static_cast<int>(block.rows));
    reader.for_each_row({first, first + block.rows}, [&](const SparseRow& row, std::int64_t i) {
      for (int k = 0; k < row.size; ++k) dense[row.indices[k]][i - first] = row.values[k];
      dense[terms][i - first] = row.y;
      dense[terms + 1][i - first] = row.weight;
    });
    for (int j = 0; j < terms; ++j) block.x.push_back(column_of(dense[j], block.rows));
    block.y = {column_of(dense[terms], block.rows)};
    block.weights = column_of(dense[terms + 1], block.rows);
    sum.merge(accumulate(block, threads));
  }
  for (const auto& [j, shift] : shifts.columns) sum.mean.set(j, sum.mean[j] + shift);
  sum.mean.set(terms, sum.mean[terms] + shifts.y);
  sum.rounding.assign(scales.rounding.begin(), scales.rounding.end());
  return sum;
}

}  // namespace

void HeldRows::add(const SparseRow& row) {
  const std::size_t start = values.size();
  indices.resize(start + row.size);
  values.resize(start + row.size);
  std::size_t end = start;
  for (int k = 0; k < row.size; ++k) {
    indices[end] = row.indices[k];
    values[end] = row.values[k];
    end += row.values[k] != 0;
  }
  indices.resize(end);
  values.resize(end);
  y.push_back(row.y);
  weights.push_back(row.weight);
  lengths.push_back(static_cast<int>(end - start));
}

void HeldRows::make_room(const HeldRows& more) {
  for_each_array(*this, more, [](auto& array, const auto& added) {
    const std::size_t needed = array.size() + added.size();
    if (needed > array.capacity()) array.reserve(4 * needed);
  });
}

void HeldRows::append(const HeldRows& more) {
  for_each_array(*this, more, [](auto& array, const auto& added) {
    array.insert(array.end(), added.begin(), added.end());
  });
}

HeldMatrix::HeldMatrix(const HeldRows& rows, const std::int32_t* indices, int columns)
    : starts_(rows.count() + 1, 0),
      rest_{rows.count(),
            {},
            {column_of(rows.y.data(), rows.count())},
            column_of(rows.weights.data(), rows.count()),
            {}},
      matrix_{rest_,
              columns,
              indices_of(starts_.data()),
              indices_of(indices),
              column_of(rows.values.data(), std::ssize(rows.values)),
              std::ssize(rows.values)} {
  for (int i = 0; i < rows.count(); ++i) starts_[i + 1] = starts_[i] + rows.lengths[i];
}

HeldRows hold(Storage rows, std::int64_t entries) {
  HeldRows held;
  held.indices.reserve(entries);
  held.values.reserve(entries);
  for_each_row(rows, [&](const SparseRow& row) { held.add(row); });
  return held;
}

Moments moments_of(Storage rows, const Scales& scales, int threads) {
  if (!rows.sparse) return accumulate(rows.data, threads);
  auto moments = accumulate_sparse(*rows.sparse, threads);
  return moments ? std::move(*moments) : accumulate_densely(*rows.sparse, scales, threads);
}

Moments guess_moments(const Scales& seen, const Vector& coef, bool intercept, double ridge) {
  const int terms = seen.terms();
  Moments guess(terms, 1);
  if (seen.rows == 0) return guess;
  guess.rows = seen.rows;
  guess.weight = {seen.weight};
  guess.rounding.assign(seen.rounding.begin(), seen.rounding.end());
  Wide level, explained;
  for (int j = 0; j < terms; ++j) {
    guess.mean.set(j, seen.mean[j]);
    level += seen.mean[j] * Wide{coef[j]};
    if (seen.squares[j] == 0) continue;
    const Wide squares{seen.squares[j]}, product = (squares + Wide{ridge}) * Wide{coef[j]};
    guess.cross.set(j, j, squares);
    guess.cross.set(terms, j, product);
    explained += product / squares * product;
  }
  guess.mean.set(terms, intercept ? seen.mean[terms] : level);
  guess.cross.set(terms, terms, explained);
  return guess;
}

}  // namespace gramian::sgd
