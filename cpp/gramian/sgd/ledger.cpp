#include "gramian/sgd/ledger.hpp"

#include <bit>
#include <string>

#include "gramian/sgd/sparse_rows.hpp"

namespace gramian::sgd {
namespace {

// The columns that have an entry or are `common`, renumbered in order through a bitmap.
std::vector<int> renumber(std::span<std::int32_t> indices, const std::vector<int>& common,
                          int columns) {
  std::vector<std::uint64_t> used(ceil_div(columns, 64));
  const auto bit = [](unsigned j) { return std::uint64_t{1} << j % 64; };
  for (unsigned j : indices) used[j / 64] |= bit(j);
  for (unsigned j : common) used[j / 64] |= bit(j);
  std::vector<int> found, ranks(used.size());
  found.reserve(indices.size() + common.size() + 1);
  for (int word = 0; word < std::ssize(used); ++word) {
    ranks[word] = static_cast<int>(found.size());
    for (std::uint64_t bits = used[word]; bits; bits &= bits - 1) {
      found.push_back(64 * word + std::countr_zero(bits));
    }
  }
  for (std::int32_t& j : indices) j = ranks[j >> 6] + std::popcount(used[j >> 6] & (bit(j) - 1));
  return found;
}

// copy(the whole's array, the part's, their length in the part) for what a part keeps as it is.
template <class Whole, class Part, class Copy>
void for_each_array(Whole& whole, Part& part, Copy copy) {
  const int terms = part.seen.terms();
  copy(whole.seen.mean.begin().hi, part.seen.mean.begin().hi, terms + 1);
  copy(whole.seen.mean.begin().lo, part.seen.mean.begin().lo, terms + 1);
  copy(whole.seen.squares.data(), part.seen.squares.data(), terms + 1);
  copy(whole.seen.peak.data(), part.seen.peak.data(), terms + 1);
  copy(whole.seen.rounding.data(), part.seen.rounding.data(), terms + 1);
  copy(whole.iterate.data(), part.iterate.data(), terms);
  copy(whole.predictor.slopes[0], part.predictor.slopes[0], terms);
  copy(whole.past.gradient.data(), part.past.gradient.data(), terms);
  copy(whole.ledger.stamps.data(), part.ledger.stamps.data(), terms);
  copy(whole.ledger.lengths.data(), part.ledger.lengths.data(), terms);
}

void copy_numbers(const Model& from, Model& to) {
  to.seen.rows = from.seen.rows;
  to.seen.dropped = from.seen.dropped;
  to.seen.weight = from.seen.weight;
  to.passes = from.passes;
  to.past.loss = from.past.loss;
  to.ledger.total = from.ledger.total;
  to.predictor.centre.set(to.seen.terms(), from.predictor.centre[from.seen.terms()]);
}

// Rows in which a column is zero say little of it if its mean is small beside its spread.
bool is_common(const Model& model, int j) {
  return 16 * model.ledger.stamps[j] * square(model.seen.mean[j].hi) > model.seen.squares[j];
}

void add_column(const Model& model, int j, double sign, Rest& total) {
  const double sum = sign * model.ledger.stamps[j] * model.seen.mean[j].hi;
  const double coef = model.predictor.slopes[0][j];
  total.coef_level += sum * coef;
  total.iterate_level += sum * model.iterate[j];
  total.penalty += sign * coef * coef;
  total.length += sign * model.ledger.lengths[j];
}

// Merges in the zeros that each column has missed, and takes it out of the ledger's total.
void catch_up(Model& model) {
  Summary& seen = model.seen;
  Rest total = model.ledger.total;
  for (int j = 0; j < seen.terms(); ++j) {
    if (is_common(model, j)) continue;
    add_column(model, j, -1, total);
    const double then = model.ledger.stamps[j], mean = seen.mean[j].hi;
    const double now = mean * (then / seen.weight);
    seen.squares[j] += mean * (seen.weight - then) * now;
    seen.mean.set(j, {now});
  }
  model.ledger.total = total;
}

}  // namespace

bool is_short(const SparseData& data, const Settings& settings) {
  const bool decays_all = settings.learning_rate > 0 && settings.total_ridge(1) > 0;
  return data.entries + 256 < data.columns && !decays_all;
}

// The predictor takes the uncommon columns about zero, so that it stays right as their means drift.
void open_ledger(Model& model, const Settings& settings) {
  const int terms = model.seen.terms();
  const double ridge = settings.total_ridge(model.seen.rows);
  Ledger& ledger = model.ledger;
  WideArray& centre = model.predictor.centre;
  ledger.stamps.assign(terms, model.seen.weight);
  ledger.lengths.resize(terms);
  Rest total = ledger.total;
  double level = 0;
  for (int j = 0; j < terms; ++j) {
    if (is_common(model, j)) {
      ledger.common.push_back(j);
      continue;
    }
    const double squares = model.seen.squares[j];
    ledger.lengths[j] = squares > 0 ? squares / (squares + ridge) : 0;
    add_column(model, j, 1, total);
    level += centre[j].hi * model.predictor.slopes[0][j];
    centre.set(j, {});
  }
  ledger.total = total;
  centre.set(terms, Wide(centre[terms]) - Wide{level});
}

Model closed(const Model& model) {
  Model copy = model;
  if (copy.ledger.is_open()) catch_up(copy);
  copy.ledger = {};
  return copy;
}

Model moved_to(const Model& model, double intercept, const Vector& coef) {
  const int terms = model.seen.terms();
  if (std::ssize(coef) != terms) {
    throw std::invalid_argument("there are " + std::to_string(coef.size()) + " coefficients for " +
                                std::to_string(terms) + " columns");
  }
  Model copy = closed(model);
  copy.iterate = coef;
  std::ranges::copy(coef, copy.predictor.slopes[0]);
  copy.predictor.centre = WideArray(terms + 1);
  copy.predictor.centre.set(terms, {intercept});
  return copy;
}

Patch::Patch(const Model& model, const SparseData& data, const Settings& settings, int threads) {
  const auto entries = std::clamp<std::int64_t>(data.starts[data.rest.rows], 0, data.entries);
  std::vector<std::int32_t> indices(entries);
  copy_indices(data, 0, static_cast<int>(entries), indices.data());
  columns_ = renumber(indices, model.ledger.common, data.columns);
  SparseData narrow = data;
  narrow.columns = static_cast<int>(columns_.size());
  narrow.indices = {reinterpret_cast<const std::byte*>(indices.data()), false};
  narrow.entries = entries;
  columns_.push_back(data.columns);

  Model part(narrow.columns);
  part.ledger.stamps = part.ledger.lengths = Vector(narrow.columns);
  copy_numbers(model, part);
  for_each_array(model, part, [&](const double* whole, double* few, int count) {
    for (int k = 0; k < count; ++k) few[k] = whole[columns_[k]];
  });
  catch_up(part);
  try {
    part_ = update(std::move(part), *sparse_rows(narrow, threads), settings);
  } catch (BadValue& fault) {
    if (fault.role == BadValue::Role::x) fault.column = columns_[fault.column];
    throw;
  }
  open_ledger(part_.model, settings);
}

void Patch::apply(Model& model) noexcept {
  Model& part = part_.model;
  model.seen.dropped = part.seen.dropped;
  if (part_.losses.empty()) return;
  copy_numbers(part, model);
  for_each_array(model, part, [&](double* whole, const double* few, int count) {
    for (int k = 0; k < count; ++k) whole[columns_[k]] = few[k];
  });
  for (int j : model.ledger.common) model.predictor.centre.set(j, {});
  model.ledger.common = std::move(part.ledger.common);
  for (int& j : model.ledger.common) {
    model.predictor.centre.set(columns_[j], part.predictor.centre[j]);
    j = columns_[j];
  }
}

}  // namespace gramian::sgd
