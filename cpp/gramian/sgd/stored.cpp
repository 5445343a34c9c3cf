#include "gramian/sgd/stored.hpp"

#include <numeric>

namespace gramian::sgd {
namespace {

// visit(name, value) for all that is not kept by record.
template <class AnyLedger, class Visit>
void for_each_value(AnyLedger& ledger, Visit visit) {
  auto& head = ledger.head;
  visit("rows", head.seen.rows);
  visit("dropped", head.seen.dropped);
  visit("passes", head.passes);
  visit("weight", head.seen.weight);
  visit("y_mean", head.seen.mean.hi[0]);
  visit("y_low_mean", head.seen.mean.lo[0]);
  visit("y_squares", head.seen.squares[0]);
  visit("y_peak", head.seen.peak[0]);
  visit("y_rounding", head.seen.rounding[0]);
  visit("centred", head.centred);
  visit("level", head.level.hi);
  visit("low_level", head.level.lo);
  visit("rest_coef_level", head.rest.level);
  visit("rest_penalty", head.rest.penalty);
  visit("pool", head.pool.peaks);
  visit("scale", ledger.scale);
  visit("coef", ledger.coef);
}

// The same for what the models of gramian 0.3.0 lack.
template <class AnyLedger, class Visit>
void for_each_memory(AnyLedger& ledger, Visit visit) {
  visit("least", ledger.head.least);
  visit("bound", ledger.head.bound);
  visit("rest_columns", ledger.head.rest.columns);
  visit("rest_entries", ledger.head.rest.entries);
  visit("rest_capped", ledger.head.rest.capped);
}

// The same for what goes with the columns' evidence, which some files of format 3 lack too.
template <class AnyLedger, class Visit>
void for_each_of_filter(AnyLedger& ledger, Visit visit) {
  visit("is_given", ledger.head.is_given);
  visit("coupling", ledger.head.coupling);
  visit("noise", ledger.head.noise.variance);
  visit("typical_miss", ledger.head.noise.typical);
}

// The same for a window, but for its arrays of integers.
template <class AnyMemory, class Visit>
void for_each_of_window(AnyMemory& memory, Visit visit) {
  auto& window = *memory.window;
  visit("window_capacity", memory.capacity);
  visit("window_y", window.rows.y);
  visit("window_weights", window.rows.weights);
  visit("window_values", window.rows.values);
  visit("window_centre", window.centre);
  visit("window_trust", window.trust);
  visit("window_ridge", window.ridge);
  visit("window_loss", window.loss);
}

// visit(name, member) for each field of a record.
template <class Visit>
void for_each_field(Visit visit) {
  visit("mean", &ColumnRecord::mean);
  visit("low_mean", &ColumnRecord::low_mean);
  visit("squares", &ColumnRecord::squares);
  visit("peak", &ColumnRecord::peak);
  visit("evidence", &ColumnRecord::evidence);
  visit("stamp", &ColumnRecord::stamp);
  visit("entries", &ColumnRecord::entries);
}

template <class T>
const T& find(const NamedValues& values, const std::string& name) {
  const auto place = values.find(name);
  const T* value = place == values.end() ? nullptr : std::get_if<T>(&place->second);
  if (!value) throw std::invalid_argument("no value of the right type for " + name);
  return *value;
}

const Vector& find_array(const NamedValues& values, const std::string& name, std::size_t size) {
  const Vector& array = find<Vector>(values, name);
  if (array.size() != size) throw std::invalid_argument("wrong size for " + name);
  return array;
}

Array<std::int32_t> find_integers(const NamedValues& values, const std::string& name,
                                  std::size_t size, double end) {
  const Vector& array = find_array(values, name, size);
  if (!std::ranges::all_of(array, [&](double value) { return value >= 0 && value < end; })) {
    throw std::invalid_argument("a value out of range in " + name);
  }
  return {array.begin(), array.end()};
}

void restore_window(const NamedValues& values, Ledger& ledger) {
  Window& window = *(ledger.memory.window = std::make_shared<Window>());
  for_each_of_window(ledger.memory,
                     [&]<class T>(const char* name, T& value) { value = find<T>(values, name); });
  HeldRows& rows = window.rows;
  rows.lengths = find_integers(values, "window_lengths", rows.y.size(), ledger.terms() + 1.0);
  rows.indices = find_integers(values, "window_indices", rows.values.size(), ledger.terms());
  const auto entries = std::accumulate(rows.lengths.begin(), rows.lengths.end(), std::size_t{0});
  if (entries != rows.values.size() || rows.weights.size() != rows.y.size() ||
      (window.trust > 0 && window.centre.size() != ledger.coef.size())) {
    throw std::invalid_argument("the window's arrays do not agree in size");
  }
}

}  // namespace

NamedValues store(const Ledger& ledger, bool with_window) {
  NamedValues values;
  const auto write = [&](const char* name, const auto& value) { values[name] = value; };
  for_each_value(ledger, write);
  for_each_memory(ledger, write);
  for_each_of_filter(ledger, write);
  if (with_window && ledger.memory.window) {
    for_each_of_window(ledger.memory, write);
    const HeldRows& rows = ledger.memory.window->rows;
    values["window_lengths"] = Vector(rows.lengths.begin(), rows.lengths.end());
    values["window_indices"] = Vector(rows.indices.begin(), rows.indices.end());
  }
  Vector columns;
  for (int j = 0; j < ledger.terms(); ++j) {
    if (ledger.places[j] != 0) columns.push_back(j);
  }
  for_each_field([&](const char* name, auto field) {
    Vector array;
    for (double j : columns) array.push_back(ledger.record_at(static_cast<int>(j)).*field);
    values[name] = std::move(array);
  });
  Vector rounding = zeros(columns.size());
  for (const auto& [j, value] : ledger.common) {
    rounding[std::ranges::lower_bound(columns, j) - columns.begin()] = value;
  }
  values["rounding"] = std::move(rounding);
  values["columns"] = std::move(columns);
  return values;
}

Ledger restore(NamedValues values, std::shared_ptr<Moments> moments) {
  Ledger ledger(static_cast<int>(find<Vector>(values, "coef").size()));
  const auto read = [&]<class T>(const char* name, T& value) { value = find<T>(values, name); };
  for_each_value(ledger, read);
  const bool has_census = values.contains("rest_capped");
  if (has_census) for_each_memory(ledger, read);
  if (moments && (moments->terms != ledger.terms() || moments->targets != 1)) {
    throw std::invalid_argument("the moments are those of other columns");
  }
  ledger.memory.moments = std::move(moments);
  if (values.contains("window_y")) restore_window(values, ledger);
  const Vector& columns = find<Vector>(values, "columns");
  const std::size_t count = columns.size();
  if (values.contains("evidence")) {
    for_each_of_filter(ledger, read);
  } else {
    values["evidence"] = filled(count, kInfinity);
  }
  ledger.records.resize(1 + count);
  for_each_field([&](const char* name, double ColumnRecord::* field) {
    const Vector& array = find_array(values, name, count);
    for (std::size_t k = 0; k < count; ++k) ledger.records[1 + k].*field = array[k];
  });
  const Vector& rounding = find_array(values, "rounding", count);
  Totals<5> recounted{};  // With no coefficients: their totals were stored.
  for (std::size_t k = 0; k < count; ++k) {
    const double least = k == 0 ? 0 : columns[k - 1] + 1;
    if (!(columns[k] >= least && columns[k] < ledger.terms())) {
      throw std::invalid_argument("the columns are out of order or out of range");
    }
    const int j = static_cast<int>(columns[k]);
    ledger.places[j] = static_cast<int>(1 + k);
    const ColumnRecord& record = ledger.record_at(j);
    if (record.is_common()) {
      ledger.common.push_back({j, rounding[k]});
    } else if (!has_census && record.peak > 0) {
      record.add_to(recounted, 0);
    }
  }
  ledger.head.rest.add(recounted, 1);
  return ledger;
}

}  // namespace gramian::sgd
