#include "bindings/common.hpp"
#include "gramian/sparse/moments.hpp"
#include "gramian/streams/summary.hpp"

namespace gramian::bindings {
namespace {

std::shared_ptr<Summary> summary(int columns, const py::array& starts, const py::array& indices,
                                 const py::array& values, const BoundData& rest, int threads) {
  if (starts.ndim() != 1 || indices.ndim() != 1 || values.ndim() != 1) return {};
  if (starts.size() != rest.rows + 1 || rest.terms() > 0 || columns > Moments::kMaxColumns)
    return {};
  const auto column = [](const py::array& array) { return view_of(array).columns[0]; };
  const CsrArrays x{columns, column(starts), column(indices), column(values),
                    std::min(indices.size(), values.size())};
  auto moments = unlocked([&] { return accumulate_sparse(x, rest, threads); });
  if (!moments) return {};
  const auto usable = static_cast<double>(moments->rows);
  return std::make_shared<Summary>(Summary{std::move(*moments), rest.rows, usable});
}

const Topic topic("sparse", [](py::module_& module) { module.def("summary", summary); });

}  // namespace
}  // namespace gramian::bindings
