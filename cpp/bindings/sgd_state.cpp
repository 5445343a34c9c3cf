#include "bindings/sgd_state.hpp"

namespace gramian::bindings {
namespace {

using namespace sgd;

// visit(key, pieces...) for each array but "centre", which is its pieces joined.
template <class AnyModel, class AnyVector, class Visit>
void for_each_array(AnyModel& model, AnyVector& stamps, AnyVector& lengths, Visit visit) {
  const auto one = [](auto& number) { return std::span(&number, 1); };
  visit("mean", model.seen.mean.hi, model.seen.mean.lo);
  visit("squares", model.seen.squares);
  visit("peak", model.seen.peak);
  visit("rounding", model.seen.rounding);
  visit("iterate", model.iterate);
  visit("coef", model.coef);
  visit("gradient", model.past.gradient);
  visit("stamps", stamps);
  visit("lengths", lengths);
  visit("loss", one(model.past.loss));
  visit("weight", one(model.seen.weight));
  visit("coef_level", one(model.rest.coef_level));
  visit("iterate_level", one(model.rest.iterate_level));
  visit("penalty", one(model.rest.penalty));
  visit("length", one(model.rest.length));
}

template <class... Pieces>
void read_array(const py::dict& state, const char* key, Pieces&&... pieces) {
  const auto array = state[key].cast<py::array_t<double, py::array::c_style>>();
  if (array.size() != (std::ssize(pieces) + ...)) {
    throw py::value_error(std::string("wrong size for ") + key);
  }
  const double* from = array.data();
  ((std::copy_n(from, pieces.size(), pieces.begin()), from += pieces.size()), ...);
}

}  // namespace

py::dict state_of(const Learner& learner) {
  const Ledger* ledger = learner.ledger();
  const Unpacked unpacked = ledger ? ledger->unpacked() : Unpacked{};
  const Model& model = ledger ? unpacked.model : *learner.model();
  py::dict state(
      "rows"_a = model.seen.rows, "dropped"_a = model.seen.dropped, "passes"_a = model.passes,
      "scale"_a = unpacked.scale, "common"_a = unpacked.common, "pool"_a = model.pool.peaks,
      "centred"_a = model.centred, "centre"_a = to_array(learner.predictor().centre.words()));
  for_each_array(model, unpacked.stamps, unpacked.lengths, [&](const char* key, auto&&... pieces) {
    py::array_t<double> array((std::ssize(pieces) + ...));
    double* to = array.mutable_data();
    ((to = std::ranges::copy(pieces, to).out), ...);
    state[key] = array;
  });
  return state;
}

Learner from_state(const py::dict& state) {
  const int terms = static_cast<int>(py::len(state["coef"]));
  const bool is_ledger = py::len(state["stamps"]) > 0;
  Unpacked unpacked{zero_model(terms), Vector(is_ledger ? terms : 0),
                    Vector(is_ledger ? terms : 0)};
  Model& model = unpacked.model;
  model.seen.rows = state["rows"].cast<std::int64_t>();
  model.seen.dropped = state["dropped"].cast<std::int64_t>();
  model.passes = state["passes"].cast<std::uint64_t>();
  for_each_array(model, unpacked.stamps, unpacked.lengths,
                 [&](const char* key, auto&&... pieces) { read_array(state, key, pieces...); });
  if (state.contains("pool")) model.pool.peaks = state["pool"].cast<std::vector<double>>();
  WideArray centre(terms + 1);
  read_array(state, "centre", centre.words());
  model.level = centre[terms];
  model.centred = state.contains("centred") && state["centred"].cast<bool>();
  for (int j = 0; j < terms; ++j) model.centred |= centre[j].hi != 0;
  if (!is_ledger) return Learner(std::move(model));

  if (state.contains("scale")) unpacked.scale = state["scale"].cast<double>();
  unpacked.common = state["common"].cast<sgd::Array<int>>();
  for (int j : unpacked.common) {
    if (j < 0 || j >= terms) throw py::value_error("no such column");
  }
  return Learner(Ledger(std::move(unpacked)));
}

}  // namespace gramian::bindings
