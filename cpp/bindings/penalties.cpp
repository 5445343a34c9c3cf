#include "bindings/plain.hpp"
#include "gramian/input/excerpt.hpp"
#include "gramian/penalties/folds.hpp"
#include "gramian/penalties/path.hpp"
#include "gramian/solve/solution.hpp"

namespace gramian::bindings {
namespace {

using Parts = std::vector<std::shared_ptr<Moments>>;
using PlainPenalty = std::tuple<double, double, bool, bool>;
using PlainSplit = std::tuple<std::vector<int>, int, double>;

py::array_t<std::int32_t> deal(int count, std::uint64_t seed, std::int64_t first_row,
                               std::int64_t rows) {
  py::array_t<std::int32_t> folds(rows);
  const std::span out(folds.mutable_data(), rows);
  unlocked([&] { Dealing{count, seed, first_row}.deal(0, out); });
  return folds;
}

std::vector<Moments> of_folds(const BoundData& data, int count, std::uint64_t seed,
                              std::int64_t first_row,
                              const std::optional<Packed<std::int32_t>>& codes, int threads) {
  if (codes && codes->size() != data.rows) throw py::value_error("wrong length for the codes");
  const std::int32_t* const given = codes ? codes->data() : nullptr;
  return unlocked([&] { return sum_folds(data, {count, seed, first_row}, given, threads); });
}

View take(py::handle source, const Packed<std::int64_t>& rows) {
  const View view = view_of(source);
  const std::span listed(rows.data(), rows.size());
  if (std::ranges::any_of(listed, [&](std::int64_t row) { return row < 0 || row >= view.rows; })) {
    throw py::index_error("no such row");
  }
  const Data whole{view.rows, view.columns, {}, {}, {}};
  Excerpt* const copy = unlocked([&] { return new Excerpt(whole, listed, 1); });
  const py::capsule owner(copy, [](void* held) { delete static_cast<Excerpt*>(held); });
  return {copy->rows, copy->x, {owner}};
}

Moments merge_parts(const Parts& parts, int threads) {
  if (parts.empty()) throw py::value_error("nothing to merge");
  std::vector<const Moments*> pointers;
  for (const auto& part : parts) pointers.push_back(part.get());
  return unlocked([&] { return merged(pointers, threads); });
}

py::object trace(const Parts& parts, const std::vector<PlainSplit>& plain_splits,
                 const std::vector<PlainPenalty>& plain_penalties, bool intercept, int threads) {
  const std::vector<std::shared_ptr<const Moments>> shared(parts.begin(), parts.end());
  std::vector<Split> splits;
  for (const auto& [training, testing, factor] : plain_splits) {
    splits.push_back({training, testing, factor});
  }
  std::vector<Penalty> penalties;
  for (const auto& [ridge, lasso, positive, standardize] : plain_penalties) {
    penalties.push_back({ridge, lasso, positive, standardize});
  }
  return to_plain(
      unlocked([&] { return trace_paths(shared, splits, penalties, intercept, threads); }));
}

py::tuple leave_one_out(const BoundData& data, const Moments& moments, py::handle axes,
                        py::handle shrinkage, py::handle residuals, bool by_row, int threads) {
  const LeaveOneOut fits{from_plain<Matrix>(axes), from_plain<Matrix>(shrinkage),
                         from_plain<Matrix>(residuals)};
  py::array_t<double> errors({by_row ? data.rows : 0, std::int64_t{fits.residuals.rows()}});
  double* const out = by_row ? errors.mutable_data() : nullptr;
  const auto sums = unlocked([&] { return fits.sum(data, moments.mean.begin(), out, threads); });
  return py::make_tuple(to_array(sums), errors);
}

const Topic topic("penalties", [](py::module_& module) {
  module.def("deal", deal);
  module.def("sum_folds", of_folds);
  module.def("take", take);
  module.def("merged", merge_parts);
  module.def("trace_paths", trace);
  module.def("leave_one_out", leave_one_out);
  module.def(
      "zeroing_lasso", [](const Moments& moments, bool intercept, bool positive, bool standardize) {
        return unlocked(
            [&] { return zeroing_lasso(moments, intercept, {0, 0, positive, standardize}); });
      });
  module.def("whitener", [](const Solution& solution) {
    return to_array(*unlocked([&] { return &solution.whitener(); }));
  });
});

}  // namespace
}  // namespace gramian::bindings
