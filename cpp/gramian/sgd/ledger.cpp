#include "gramian/sgd/ledger.hpp"

#include <numeric>

#include "gramian/sgd/kernels.hpp"
#include "gramian/sgd/sparse_rows.hpp"
#include "gramian/sgd/unfailing.hpp"

namespace gramian::sgd {
namespace {

// How many columns ahead to ask for a record, to cover the latency of memory.
constexpr int kAhead = 40;

Array<int> all_columns(int terms) {
  Array<int> columns(terms);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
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
  to.seen.rounding[target] = from.seen.rounding[source];
  to.passes = from.passes;
  to.level = from.level;
  to.centred = from.centred;
  to.past.loss = from.past.loss;
  to.rest = from.rest;
}

// A model with the ledger's head, whose columns are yet to be set.
Model with_columns(const Model& head, int count) {
  Model model{Summary()};
  Summary& seen = model.seen;
  for (Vector* array : {&seen.mean.hi, &seen.mean.lo, &seen.squares, &seen.peak, &seen.rounding}) {
    *array = Vector(count + 1);
  }
  for (Vector* array : {&model.iterate, &model.coef, &model.past.gradient}) *array = Vector(count);
  copy_head(head, model);
  model.pool = head.pool;
  return model;
}

GRAMIAN_INLINE Record record_of(const Model& model, int k, double stamp, double length) {
  const Summary& seen = model.seen;
  return {.mean = seen.mean.hi[k],
          .low_mean = seen.mean.lo[k],
          .squares = seen.squares[k],
          .peak = seen.peak[k],
          .iterate = model.iterate[k],
          .gradient = model.past.gradient[k],
          .stamp = stamp,
          .length = static_cast<float>(length),
          .rounding = static_cast<float>(seen.rounding[k])};
}

GRAMIAN_INLINE void set_column(Model& model, int k, const Record& record, double coef) {
  model.seen.mean.set(k, {record.mean, record.low_mean});
  model.seen.squares[k] = record.squares;
  model.seen.peak[k] = record.peak;
  model.seen.rounding[k] = record.rounding;
  model.iterate[k] = record.iterate;
  model.past.gradient[k] = record.gradient;
  model.coef[k] = coef;
}

// An uncommon column's part in a Rest.
void add_column(const Record& record, double coef, Totals<4>& totals) {
  const double sum = record.stamp * record.mean;
  totals.of[0] += sum * coef;
  totals.of[1] += sum * record.iterate;
  totals.of[2] += coef * coef;
  totals.of[3] += record.length;
}

// A model of these columns, which include the common ones, with the zeros that they have missed.
Model take(const Ledger& ledger, const Array<int>& columns, int threads) {
  const int count = static_cast<int>(columns.size());
  Model part = with_columns(ledger.head, count);
  const Summary& seen = part.seen;
  const auto pass = [&](int begin, int end) {
    const double weight = seen.weight, per_weight = weight > 0 ? 1 / weight : 0;
    const double scale = ledger.scale;
    Totals<4> taken{};
    for (int k = begin; k < end; ++k) {
      const int ahead = columns[std::min(k + kAhead, end - 1)];
      __builtin_prefetch(&ledger.records[ahead]);
      __builtin_prefetch(&ledger.coef[ahead]);
      Record record = ledger.records[columns[k]];
      const double coef = scale * ledger.coef[columns[k]];
      record.iterate *= scale;
      if (!record.is_common()) {
        add_column(record, coef, taken);
        catch_up(record.mean, record.squares, record.stamp, weight, per_weight);
        record.low_mean = 0;
      }
      set_column(part, k, record, coef);
    }
    return taken;
  };
  const Totals<4> taken = over_columns(count, threads, pass);
  part.rest.add(taken, -1);
  if (part.centred) part.level += Wide{taken.of[0] / seen.weight};
  return part;
}

struct Added {
  Totals<4> totals{};
  int common = 0;  // Their numbers have moved to the front of the block.
};

// The reverse, for a block of the part's columns.
Added put_block(const Model& part, int* columns, int begin, int end, double ridge, Ledger& ledger) {
  const Summary& seen = part.seen;
  const double weight = seen.weight, per_scale = 1 / ledger.scale;
  const bool spread = ledger.is_spread();
  Added added;
  for (int k = begin; k < end; ++k) {
    const int j = columns[k], ahead = columns[std::min(k + kAhead, end - 1)];
    if (spread) __builtin_prefetch(&ledger.records[ahead], 1);
    __builtin_prefetch(&ledger.coef[ahead], 1);
    const double squares = seen.squares[k], coef = part.coef[k];
    Record record = record_of(part, k, weight, squares > 0 ? squares / (squares + ridge) : 0);
    if (record.is_common()) {
      columns[begin + added.common++] = j;
    } else {
      add_column(record, coef, added.totals);
    }
    record.iterate *= per_scale;
    ledger.records[spread ? j : k] = record;
    ledger.coef[j] = coef * per_scale;
  }
  return added;
}

// For all of them. The list of common columns takes over `columns`.
void put(const Model& part, Array<int> columns, const Settings& settings, int threads,
         Ledger& ledger) noexcept {
  const double ridge = settings.total_ridge(part.seen.rows);
  copy_head(part, ledger.head);
  int kept = 0;
  unfailing(
      part.terms(), 8, threads,
      [&](int begin, int end) {
        return put_block(part, columns.data(), begin, end, ridge, ledger);
      },
      [&](int begin, const Added& added) {
        for (int k = 0; k < added.common; ++k) columns[kept++] = columns[begin + k];
        ledger.head.rest.add(added.totals, 1);
        if (part.centred) ledger.head.level -= Wide{added.totals.of[0] / part.seen.weight};
      });
  columns.resize(kept);
  ledger.common = std::move(columns);
}

// The columns that have an entry or are `common`, in order. Each index becomes its place among
// them.
Array<int> renumber(Array<std::int32_t>& indices, const Array<int>& common, int columns) {
  Array<Bitmap> used(ceil_div(columns, 32), Bitmap{});
  for (const auto list : {std::span<const int>(indices), std::span<const int>(common)}) {
    for (unsigned j : list) used[j / 32].bits |= 1u << j % 32;
  }
  Array<int> found(sgd_kernels().count_bits(used.data(), static_cast<int>(used.size())));
  for (Array<int> places = common;
       const auto list : {std::span<int>(indices), std::span<int>(places)}) {
    sgd_kernels().rank(used.data(), list.data(), static_cast<int>(list.size()), found.data());
  }
  return found;
}

}  // namespace

Ledger::Ledger(int terms, int threads)
    : head(zero_model(0)), coef(zeros(terms, column_threads(terms, threads))) {}

Ledger::Ledger(Unpacked unpacked)
    : head(zero_model(0)),
      records(unpacked.model.terms()),
      coef(std::move(unpacked.model.coef)),
      scale(unpacked.scale),
      common(std::move(unpacked.common)) {
  copy_head(unpacked.model, head);
  head.pool = std::move(unpacked.model.pool);
  for (int j = 0; j < terms(); ++j) {
    records[j] = record_of(unpacked.model, j, unpacked.stamps[j], unpacked.lengths[j]);
  }
}

Ledger::Ledger(const Model& model, const Settings& settings)
    : head(zero_model(0)), records(model.terms()), coef(model.terms()) {
  put(model, all_columns(terms()), settings, 1, *this);
  head.pool = model.pool;
}

const Record& Ledger::record_at(int j) const {
  static constexpr Record kUnused{};
  if (is_spread()) return records[j];
  const auto place = std::ranges::lower_bound(held, j);
  return place != held.end() && *place == j ? records[place - held.begin()] : kUnused;
}

Ledger Ledger::spread() const {
  Ledger wide = *this;
  if (is_spread()) return wide;
  wide.records.assign(terms(), {});
  wide.held = Array<int>();
  for (std::size_t k = 0; k < held.size(); ++k) wide.records[held[k]] = records[k];
  return wide;
}

void Ledger::make_room(const Patch& first) {
  if (first.part.losses.empty()) return;
  records.resize(first.columns.size());
  held = first.columns;
}

Wide Ledger::intercept() const {
  Wide value = head.level;
  for (int j : common) value -= centre(j) * Wide{scale * coef[j]};
  return value;
}

Model Ledger::closed() const {
  if (!is_spread()) return spread().closed();
  Model model = take(*this, all_columns(terms()), 1);
  model.rest = {};
  return model;
}

Summary Ledger::summary_of(const Array<int>& columns) const { return take(*this, columns, 1).seen; }

Unpacked Ledger::unpacked() const {
  if (!is_spread()) return spread().unpacked();
  Unpacked out{with_columns(head, terms()), Vector(terms()), Vector(terms()), scale, common};
  for (int j = 0; j < terms(); ++j) {
    set_column(out.model, j, records[j], coef[j]);
    out.stamps[j] = records[j].stamp;
    out.lengths[j] = records[j].length;
  }
  return out;
}

Patch Ledger::prepare(const SparseData& data, const Settings& settings, bool afresh,
                      int threads) const {
  const auto entries = std::clamp<std::int64_t>(data.starts[data.rest.rows], 0, data.entries);
  Array<std::int32_t> indices(entries);
  copy_indices(data, 0, static_cast<int>(entries), indices.data());
  Array<int> columns = renumber(indices, common, data.columns);
  SparseData narrow = data;
  narrow.columns = static_cast<int>(columns.size());
  narrow.indices = {reinterpret_cast<const std::byte*>(indices.data()), false};
  narrow.entries = entries;
  try {
    const auto rows = sparse_rows(narrow, threads);
    const auto before = [&] {
      return is_spread() ? take(*this, columns, rows->column_threads) : zero_model(narrow.columns);
    };
    Outcome part = afresh ? fit(*rows, settings) : update(before(), *rows, settings);
    return {std::move(columns), std::move(part), threads};
  } catch (BadValue& fault) {
    if (fault.role == BadValue::Role::x) fault.column = columns[fault.column];
    throw;
  }
}

void Ledger::apply(Patch patch, const Settings& settings) noexcept {
  head.seen.dropped = patch.part.model.seen.dropped;
  if (patch.part.losses.empty()) return;
  if (head.seen.rows > 0) scale *= patch.part.decay;
  if (std::abs(scale) < kLeastScale || std::abs(scale) > 1 / kLeastScale) {
    for (double& value : coef) value *= scale;
    for (Record& record : records) record.iterate *= scale;
    scale = 1;
  }
  head.pool = std::move(patch.part.model.pool);
  put(patch.part.model, std::move(patch.columns), settings, patch.threads, *this);
}

}  // namespace gramian::sgd
