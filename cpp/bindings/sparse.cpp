#include "bindings/sparse.hpp"

#include "gramian/sparse/moments.hpp"
#include "gramian/sparse/predict.hpp"

namespace gramian::bindings {
namespace {

Indices as_indices(const py::array& array) {
  const bool wide = py::isinstance<py::array_t<std::int64_t, py::array::c_style>>(array);
  if (!wide && !py::isinstance<py::array_t<std::int32_t, py::array::c_style>>(array)) {
    throw py::type_error("X is a malformed sparse matrix: its indices must be int32 or int64");
  }
  return {static_cast<const std::byte*>(array.data()), wide};
}

std::shared_ptr<Moments> moments(const BoundData& rest, const Csr& x, int threads) {
  const SparseData data = x.beside(rest);
  auto found = unlocked([&] { return accumulate_sparse(data, threads); });
  return found ? std::make_shared<Moments>(std::move(*found)) : nullptr;
}

void check(const BoundData& rest, const Csr& x) {
  const SparseData data = x.beside(rest);
  unlocked([&] { refuse_faults(data); });
}

py::array_t<double> sparse_by_row(const Predictor& predictor, const BoundData& rest, const Csr& x,
                                  int threads) {
  const SparseData data = x.beside(rest);
  py::array_t<double> out({rest.rows, std::int64_t{predictor.slopes.rows()}});
  double* const values = out.mutable_data();
  unlocked([&] { evaluate(predictor, data, values, threads); });
  return out;
}

const Topic topic("sparse", [](py::module_& module) {
  py::class_<Csr>(module, "Csr").def(py::init<int, py::array, py::array, py::array>());
  module.def("moments", &moments).def("check", &check).def("evaluate", &sparse_by_row);
});

}  // namespace

SparseData Csr::beside(const Data& rest) const {
  View view = view_of(values);
  if (starts.size() != rest.rows + 1 || values.ndim() != 1) {
    throw py::value_error("X is a malformed sparse matrix: its arrays do not suit its shape");
  }
  return {.rest = rest,
          .columns = columns,
          .starts = as_indices(starts),
          .indices = as_indices(indices),
          .values = std::move(view.columns[0]),
          .entries = std::min<std::int64_t>(view.rows, indices.size())};
}

}  // namespace gramian::bindings
