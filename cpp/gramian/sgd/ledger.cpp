// How a ledger learns.
#include "gramian/sgd/ledger.hpp"

#include <string>

#include "gramian/sgd/own_columns.hpp"

namespace gramian::sgd {
namespace {

// How many columns ahead to ask for a record, to cover the latency of memory.
constexpr int kAhead = 40;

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
  to.is_given = from.is_given;
  to.least = from.least;
  to.bound = from.bound;
  to.coupling = from.coupling;
  to.noise = from.noise;
  to.rest = from.rest;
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
  for (Vector* array : {&part.coef, &part.evidence}) *array = Vector(count);
  copy_head(ledger.head, part);
  const auto pass = [&](int begin, int end) {
    Totals<5> taken{};
    for (int k = begin; k < end; ++k) {
      const int ahead = columns[std::min(k + kAhead, end - 1)];
      __builtin_prefetch(&ledger.record_at(ahead));
      __builtin_prefetch(&ledger.coef[ahead]);
      ColumnRecord record = ledger.record_at(columns[k]);
      part.coef[k] = ledger.scale * ledger.coef[columns[k]];
      part.evidence[k] = record.evidence;
      if (!record.is_common()) record.add_to(taken, part.coef[k]);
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

// The half of a full window that a prior would stand for worst: the rows that have most leverage
// outside their largest column. The coefficients are at the least loss, where the pulls of all the
// rows cancel. So a row that stays need only resist a move, and takes its fitted value for y.
HeldRows hardest_rows(const Ledger& ledger, const Vector& coef) {
  const HeldRows& rows = ledger.memory.window->rows;
  Vector hardness(rows.count());
  for (int i = 0, k = 0; i < rows.count(); ++i) {
    double sum = 0, most = 0;
    for (const int end = k + rows.lengths[i]; k < end; ++k) {
      const ColumnRecord& record = ledger.record_at(rows.indices[k]);
      if (record.squares == 0) continue;
      const double leverage =
          rows.weights[i] * square(rows.values[k] - record.mean) / record.squares;
      sum += leverage;
      most = std::max(most, leverage);
    }
    hardness[i] = (sum - most) / (1 + rows.lengths[i]);
  }
  Vector ranked = hardness;
  std::ranges::nth_element(ranked, ranked.begin() + rows.count() / 2);
  HeldRows kept;
  const double intercept = ledger.intercept().hi;
  for (int i = 0, k = 0; i < rows.count(); k += rows.lengths[i++]) {
    if (hardness[i] <= ranked[rows.count() / 2] || 2 * kept.size() > ledger.memory.capacity)
      continue;
    SparseRow row{rows.indices.data() + k, rows.values.data() + k, rows.lengths[i], rows.weights[i],
                  0};
    row.y = intercept + dot(row, coef.data());
    kept.add(row);
  }
  return kept;
}

// A window of no rows, with a prior about the ledger's coefficients.
Window fold(const Ledger& ledger, const Settings& settings) {
  const Model& head = ledger.head;
  if (head.seen.rows == 0) return {};
  Window window{.rows = {}, .centre = ledger.coef, .ridge = settings.total_ridge(head.seen.rows)};
  scale(window.centre, ledger.scale, 1);
  if (head.bound < kInfinity) {
    window.trust = 1;
    window.loss = std::max(head.least - window.ridge * dot(window.centre, window.centre), 0.0);
  } else {
    // The filter needs about a dozen rows a column to outgrow its start.
    const double rows_each = static_cast<double>(head.seen.rows) / std::ssize(ledger.records);
    window.trust = raised(std::min(rows_each / 12, 1.0), 3);
  }
  return window;
}

// The ledger's window if that has room, and else a new one.
std::shared_ptr<Window> open_window(const Ledger& ledger, const Settings& settings) {
  const auto& old = ledger.memory.window;
  if (old && old->rows.size() <= ledger.memory.capacity) return old;
  auto window = std::make_shared<Window>(fold(ledger, settings));
  if (old && ledger.head.bound < kInfinity) window->rows = hardest_rows(ledger, window->centre);
  return window;
}

// The same update, with the coefficients of least loss on its chunk and on what is remembered. A
// window that has no room for the chunk serves one last time.
Patch refitted(const Ledger& ledger, Storage chunk, Learnt update, const Settings& settings,
               int threads) {
  const auto window = update.memory.window ? update.memory.window : open_window(ledger, settings);
  const OwnColumns own(ledger, chunk, window->rows);
  Vector centre = zeros(own.columns.size());
  for (std::size_t k = 0; k < centre.size() && window->trust > 0; ++k) {
    centre[k] = window->centre[own.columns[k]];
  }
  Patch patch = own.patch(threads, [&](RowPasses& rows, RowPasses* held) {
    const Model before = take(ledger, own.columns, rows.column_threads);
    return refit(before, rows, held, *window, std::move(centre), settings);
  });
  Model& model = patch.part.model;
  model.seen.dropped = update.model.seen.dropped;
  model.passes = update.model.passes;
  model.pool = std::move(update.model.pool);
  patch.part.is_determined = true;
  patch.part.memory = std::move(update.memory);
  patch.part.held = std::move(update.held);
  return patch;
}

Learnt learn(const Ledger& ledger, RowPasses& rows, const Array<int>& columns,
             const Settings& settings, bool afresh) {
  const bool textbook = settings.learning_rate > 0;
  if (afresh) return textbook ? fit_textbook(rows, settings) : fit_automatic(rows, settings);
  Model before = take(ledger, columns, rows.column_threads);
  if (textbook) return update_textbook(before, rows, settings);
  if (ledger.terms() > kFewColumns) {
    const auto window = [&] { return open_window(ledger, settings); };
    return update_automatic(before, nullptr, window, rows, settings);
  }
  if (!ledger.memory.moments) before.bound = kInfinity;  // Guessed moments have another least loss.
  return update_automatic(before, ledger.memory.moments.get(), {}, rows, settings);
}

// Multiplies every coefficient by `decay`.
void shrink(Ledger& ledger, double decay) {
  ledger.scale *= decay;
  const double size = std::abs(ledger.scale);
  if (size >= kLeastScale && size <= 1 / kLeastScale) return;
  for (double& value : ledger.coef) value *= ledger.scale;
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
  const OwnColumns own(*this, rows, {});
  Patch patch = own.patch(threads, [&](RowPasses& chunk, RowPasses*) {
    return learn(*this, chunk, own.columns, settings, afresh);
  });
  if (patch.part.needs_refit)
    return refitted(*this, rows, std::move(patch.part), settings, threads);
  return patch;
}

void Ledger::make_room(const Patch& patch) {
  const Model& part = patch.part.model;
  const std::size_t most = terms() + std::size_t{1};
  const std::size_t needed = std::min(records.size() + part.terms(), most);
  if (needed > records.capacity())
    records.reserve(std::min(std::max(needed, 4 * records.size()), most));
  common.reserve(part.terms());
  head.pool.peaks.reserve(part.pool.peaks.size());
  if (const auto& window = patch.part.memory.window) window->rows.make_room(patch.part.held);
}

void Ledger::apply(const Patch& patch) noexcept {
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
  memory = patch.part.memory;
  if (memory.window) memory.window->rows.append(patch.part.held);
  common.clear();
  const double per_scale = 1 / scale;
  Totals<5> added{};
  for (int k = 0; k < count; ++k) {
    const int j = patch.columns[k], ahead = patch.columns[std::min(k + kAhead, count - 1)];
    __builtin_prefetch(&record_at(ahead), 1);
    __builtin_prefetch(&coef[ahead], 1);
    const ColumnRecord record{.mean = seen.mean.hi[k],
                              .low_mean = seen.mean.lo[k],
                              .squares = seen.squares[k],
                              .peak = seen.peak[k],
                              .evidence = part.evidence[k],
                              .stamp = seen.weight,
                              .entries = seen.entries[k]};
    if (record.is_common()) {
      common.push_back({j, seen.rounding[k]});
    } else {
      record.add_to(added, part.coef[k]);
    }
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

Ledger Ledger::moved_to(double intercept, Vector slopes) const {
  if (std::ssize(slopes) != terms()) {
    throw std::invalid_argument("there are " + std::to_string(slopes.size()) +
                                " coefficients for " + std::to_string(terms()) + " columns");
  }
  const Array<int> columns = all_columns(terms());
  Patch patch{columns, {.model = take(*this, columns, 1), .losses = {kNaN}}};
  Model& model = patch.part.model;
  model.coef = std::move(slopes);
  model.level = {intercept};
  model.centred = false;
  model.is_given = true;
  model.bound = kInfinity;
  Ledger moved(terms());
  moved.make_room(patch);
  moved.apply(patch);
  return moved;
}

}  // namespace gramian::sgd
