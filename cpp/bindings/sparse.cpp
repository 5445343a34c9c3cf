#include "bindings/common.hpp"
#include "gramian/sparse/moments.hpp"

namespace gramian::bindings {
namespace {

std::optional<Moments> moments(int columns, const py::array& starts, const py::array& indices,
                               const py::array& values, const BoundData& rest, int threads) {
  if (starts.ndim() != 1 || indices.ndim() != 1 || values.ndim() != 1) return {};
  if (starts.size() != rest.rows + 1 || rest.terms() > 0 || columns > Moments::kMaxColumns)
    return {};
  const auto column = [](const py::array& array) { return view_of(array).columns[0]; };
  const CsrArrays x{columns, column(starts), column(indices), column(values),
                    std::min(indices.size(), values.size())};
  return unlocked([&] { return accumulate_sparse(x, rest, threads); });
}

const Topic topic("sparse", [](py::module_& module) { module.def("moments", moments); });

}  // namespace
}  // namespace gramian::bindings
