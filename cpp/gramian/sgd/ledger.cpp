// How a ledger learns.
#include "gramian/sgd/ledger.hpp"

#include <bit>
#include <numeric>
#include <string>

namespace gramian::sgd {
namespace {

// How many columns ahead to ask for a record, to cover the latency of memory.
constexpr int kAhead = 40;

Array<int> all_columns(int terms) {
  Array<int> columns(terms);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

// The columns that have an entry or are `common`, in order. Each index becomes its place among
// them.
Array<int> renumber(Array<std::int32_t>& indices, const Array<CommonColumn>& common, int terms) {
  Array<std::uint64_t> used(ceil_div(terms, 64), 0);
  const auto bit = [](int j) { return std::uint64_t{1} << (j & 63); };
  for (int j : indices) used[j >> 6] |= bit(j);
  for (const auto& [j, _] : common) used[j >> 6] |= bit(j);
  Array<int> found, before(used.size());
  found.reserve(indices.size() + common.size());
  for (int word = 0; word < std::ssize(used); ++word) {
    before[word] = static_cast<int>(found.size());
    for (std::uint64_t bits = used[word]; bits; bits &= bits - 1) {
      found.push_back(64 * word + std::countr_zero(bits));
    }
  }
  for (int& j : indices) j = before[j >> 6] + std::popcount(used[j >> 6] & (bit(j) - 1));
  return found;
}

// All but the columns and the pool. Nothing is allocated.
void copy_head(const Model& from, Model& to) {
  const int source = from.terms(), target = to.terms();
  to.seen.rows = from.seen.rows;
  to.seen.dropped = from.seen.dropped;
  to.seen.weight = from.seen.weight;
  to.seen.mean.set(target, from.seen.mean[source]);
  to.seen.squares[target] = from.seen.squares[source];
  to.seen.peak[target] = from.seen.peak[source];
  to.seen.entries[target] = 0;
  to.seen.rounding[target] = from.seen.rounding[source];
  to.passes = from.passes;
  to.level = from.level;
  to.centred = from.centred;
  to.past.loss = from.past.loss;
  to.doubt = from.doubt;
  to.rest = from.rest;
}

// An uncommon column's part in a Rest.
void add_column(const ColumnRecord& record, double coef, Totals<4>& totals) {
  const double sum = record.stamp * record.mean;
  totals.of[0] += sum * coef;
  totals.of[1] += sum * record.iterate;
  totals.of[2] += coef * coef;
  totals.of[3] += record.length;
}

// Adds zeros to an uncommon column's scales, from the weight of its stamp up to `weight`.
void catch_up(ColumnRecord& record, double weight) {
  if (record.stamp == weight) return;
  const double later = record.mean * (record.stamp / weight);
  record.squares += record.mean * (weight - record.stamp) * later;
  record.mean = later;
  record.low_mean = 0;
}

// A model of these columns, which include the common ones, with the zeros that they have missed.
Model take(const Ledger& ledger, const Array<int>& columns, int threads) {
  const int count = static_cast<int>(columns.size());
  Model part{.seen = Scales(), .pool = ledger.head.pool};
  Scales& seen = part.seen;
  for (Vector* array :
       {&seen.mean.hi, &seen.mean.lo, &seen.squares, &seen.peak, &seen.entries, &seen.rounding}) {
    *array = Vector(count + 1);
  }
  for (Vector* array : {&part.iterate, &part.coef, &part.past.gradient}) *array = Vector(count);
  copy_head(ledger.head, part);
  const auto pass = [&](int begin, int end) {
    Totals<4> taken{};
    for (int k = begin; k < end; ++k) {
      const int ahead = columns[std::min(k + kAhead, end - 1)];
      __builtin_prefetch(&ledger.record_at(ahead));
      __builtin_prefetch(&ledger.coef[ahead]);
      ColumnRecord record = ledger.record_at(columns[k]);
      part.coef[k] = ledger.scale * ledger.coef[columns[k]];
      part.iterate[k] = record.iterate *= ledger.scale;
      part.past.gradient[k] = record.gradient;
      if (!record.is_common()) add_column(record, part.coef[k], taken);
      catch_up(record, seen.weight);
      seen.mean.set(k, {record.mean, record.low_mean});
      seen.squares[k] = record.squares;
      seen.peak[k] = record.peak;
      seen.entries[k] = record.entries;
      seen.rounding[k] = 0;
    }
    return taken;
  };
  part.rest.add(over_columns(count, threads, pass), -1);
  if (count == ledger.terms()) part.rest = {};  // Only rounding error is left in it.
  for (const auto& [j, rounding] : ledger.common) {
    seen.rounding[std::ranges::lower_bound(columns, j) - columns.begin()] = rounding;
  }
  return part;
}

// `rows` has these columns of the ledger.
Patch learn(const Ledger& ledger, RowPasses& rows, Array<int> columns, const Settings& settings,
            bool afresh) {
  const bool textbook = settings.learning_rate > 0;
  const auto fit = textbook ? fit_textbook : fit_automatic;
  const auto update = textbook ? update_textbook : update_automatic;
  Learnt part = afresh ? fit(rows, settings)
                       : update(take(ledger, columns, rows.column_threads), rows, settings);
  return {std::move(columns), std::move(part)};
}

// Learns from the chunk's own columns and the common ones, as a matrix of their own.
Patch learn_narrowly(const Ledger& ledger, const SparseData& data, const Settings& settings,
                     bool afresh, int threads) {
  const auto entries = std::clamp<std::int64_t>(data.starts[data.rest.rows], 0, data.entries);
  Array<std::int32_t> indices(entries);
  copy_indices(data, 0, static_cast<int>(entries), indices.data());
  const Array<int> columns = renumber(indices, ledger.common, data.columns);
  SparseData narrow = data;
  narrow.columns = static_cast<int>(columns.size());
  narrow.indices = {reinterpret_cast<const std::byte*>(indices.data()), false};
  narrow.entries = entries;
  try {
    return learn(ledger, *sparse_passes(narrow, threads), columns, settings, afresh);
  } catch (BadValue& fault) {
    if (fault.role == BadValue::Role::x) fault.column = columns[fault.column];
    throw;
  }
}

// Multiplies every coefficient and iterate by `decay`.
void shrink(Ledger& ledger, double decay) {
  ledger.scale *= decay;
  const double size = std::abs(ledger.scale);
  if (size >= kLeastScale && size <= 1 / kLeastScale) return;
  for (double& value : ledger.coef) value *= ledger.scale;
  for (ColumnRecord& record : ledger.records) record.iterate *= ledger.scale;
  ledger.scale = 1;
}

}  // namespace

Ledger::Ledger(int terms)
    : head(zero_model(0)), coef(zeros(terms)), records(1, ColumnRecord{}), places(terms, 0) {}

Patch Ledger::prepare(Storage rows, const Settings& settings, bool afresh, int threads) const {
  const auto& [data, sparse] = rows;
  if (data.targets() != 1 || data.basis)
    throw std::invalid_argument("SGD takes one target, and no basis");
  check_columns(terms(), sparse ? sparse->columns : data.terms());
  if (sparse && sparse->entries + 256 < terms()) {
    return learn_narrowly(*this, *sparse, settings, afresh, threads);
  }
  const auto passes = sparse ? sparse_passes(*sparse, threads) : dense_passes(data, threads);
  return learn(*this, *passes, all_columns(terms()), settings, afresh);
}

void Ledger::make_room(const Patch& patch) {
  const Model& part = patch.part.model;
  const std::size_t most = terms() + std::size_t{1};
  const std::size_t needed = std::min(records.size() + part.terms(), most);
  if (needed > records.capacity())
    records.reserve(std::min(std::max(needed, 4 * records.size()), most));
  common.reserve(part.terms());
  head.pool.peaks.reserve(part.pool.peaks.size());
}

void Ledger::apply(const Patch& patch, const Settings& settings) noexcept {
  const Model& part = patch.part.model;
  const Scales& seen = part.seen;
  head.seen.dropped = seen.dropped;
  if (patch.part.losses.empty()) return;
  const int count = part.terms();
  if (count == terms()) {
    scale = 1;
  } else {
    shrink(*this, patch.part.decay);
  }
  copy_head(part, head);
  head.pool = part.pool;
  common.clear();
  const double ridge = settings.total_ridge(seen.rows), per_scale = 1 / scale;
  Totals<4> added{};
  for (int k = 0; k < count; ++k) {
    const int j = patch.columns[k], ahead = patch.columns[std::min(k + kAhead, count - 1)];
    __builtin_prefetch(&record_at(ahead), 1);
    __builtin_prefetch(&coef[ahead], 1);
    const double squares = seen.squares[k];
    ColumnRecord record{.mean = seen.mean.hi[k],
                        .low_mean = seen.mean.lo[k],
                        .squares = squares,
                        .peak = seen.peak[k],
                        .iterate = part.iterate[k],
                        .gradient = part.past.gradient[k],
                        .stamp = seen.weight,
                        .length = static_cast<float>(squares > 0 ? squares / (squares + ridge) : 0),
                        .entries = static_cast<float>(seen.entries[k])};
    if (record.is_common()) {
      common.push_back({j, seen.rounding[k]});
    } else {
      add_column(record, part.coef[k], added);
    }
    record.iterate *= per_scale;
    coef[j] = part.coef[k] * per_scale;
    if (places[j] == 0) {
      places[j] = static_cast<int>(records.size());
      records.emplace_back();
    }
    records[places[j]] = record;
  }
  head.rest.add(added, 1);
  if (part.centred) head.level -= Wide{added.of[0] / seen.weight};
}

Ledger Ledger::moved_to(double intercept, Vector slopes, const Settings& settings) const {
  if (std::ssize(slopes) != terms()) {
    throw std::invalid_argument("there are " + std::to_string(slopes.size()) +
                                " coefficients for " + std::to_string(terms()) + " columns");
  }
  const Array<int> columns = all_columns(terms());
  Patch patch{columns, {.model = take(*this, columns, 1), .losses = {kNaN}}};
  Model& model = patch.part.model;
  model.iterate = slopes;
  model.coef = std::move(slopes);
  model.level = {intercept};
  model.centred = false;
  Ledger moved(terms());
  moved.make_room(patch);
  moved.apply(patch, settings);
  return moved;
}

}  // namespace gramian::sgd
