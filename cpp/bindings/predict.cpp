// Predictions and residuals of plain numbers in one call: for a few rows, each call costs more than
// the work.
#include "bindings/data.hpp"
#include "gramian/input/load.hpp"
#include "gramian/predict/direct.hpp"
#include "gramian/predict/predictor.hpp"

namespace gramian::bindings {
namespace {

// The rows of a View or an array of numbers that has `width` columns; else -1.
std::int64_t rows_of(py::handle source, int width) {
  if (!py::isinstance<py::array>(source)) {
    const View& view = source.cast<const View&>();
    return std::ssize(view.columns) == width ? view.rows : -1;
  }
  const auto array = py::reinterpret_borrow<py::array>(source);
  const bool fits = array.ndim() == 2 ? array.shape(1) == width : array.ndim() == 1 && width == 1;
  return fits && is_plain_array(array) ? array.shape(0) : -1;
}

// The kernels read native floats. They get any other small, contiguous array as a `copy`.
bool append_array(py::handle source, int width, DirectCombination& direct, Array<double>& copy) {
  constexpr int kMostCopied = 1 << 15;
  if (!py::isinstance<py::array>(source)) return false;
  const auto array = py::reinterpret_borrow<py::array>(source);
  const Column first = first_column(array);
  const Strided values = first.segments[0].values;
  const std::ptrdiff_t gap = array.strides(array.ndim() - 1), size = array.itemsize();
  if (!first.swapped && direct.append(first.type, values, width, gap)) return true;
  const bool contiguous = array.flags() & (py::array::c_style | py::array::f_style);
  if (!contiguous || !first.loadable() || array.size() > kMostCopied) return false;
  const auto count = static_cast<int>(array.size());
  copy.resize(count);
  load_kernels().column(first.type, first.swapped, {values.data, size}, count, {}, 1, copy.data());
  // Larger integers may have been rounded.
  if (size == 8 && !direct_kernels().all_below(copy.data(), count, 0x1p53)) return false;
  const Strided doubles{reinterpret_cast<const std::byte*>(copy.data()), values.stride / size * 8};
  return count > 0 && direct.append(Type::f64, doubles, width, gap / size * 8);
}

// For small arrays, to describe each column would take as long as to read it.
bool evaluate_small(const Predictor& predictor, py::handle x, py::handle y, std::int64_t rows,
                    bool drop, double* out) {
  constexpr int kFewRows = 32;  // With more, several targets gain from sharing a tile.
  const int terms = predictor.slopes.columns(), targets = predictor.slopes.rows();
  if (targets > 1 && (rows > kFewRows || !y.is_none())) return false;
  if (rows > 200'000 / (terms + 2) / targets) return false;
  DirectCombination direct(drop);
  Array<double> copies[2];
  if (!append_array(x, terms, direct, copies[0])) return false;
  if (!y.is_none() && !append_array(y, 1, direct, copies[1])) return false;
  if (targets == 1) return predictor.evaluate(direct, 0, 0, rows, out) == rows;
  for (int target = 0; target < targets; ++target) {
    double values[kFewRows];
    if (predictor.evaluate(direct, target, 0, rows, values) < rows) return false;
    for (int i = 0; i < rows; ++i) out[i * targets + target] = values[i];
  }
  return true;
}

// `y` may be None. Returns None if anything is amiss, which is for the general way in to explain.
py::object of_numbers(const Predictor& predictor, py::handle x, py::handle y, bool flat, bool drop,
                      int threads) {
  const std::int64_t targets = predictor.slopes.rows(),
                     rows = rows_of(x, predictor.slopes.columns());
  if (rows < 0 || (flat && targets != 1) || (!y.is_none() && rows_of(y, targets) != rows)) {
    return py::none();
  }
  auto out = flat ? py::array_t<double>(rows) : py::array_t<double>({rows, targets});
  double* const values = out.mutable_data();
  if (evaluate_small(predictor, x, y, rows, drop, values)) return out;
  const BoundData data(x, y, py::none(), drop);
  try {
    unlocked([&] { predictor.evaluate(data, values, threads); });
  } catch (const BadValue&) {
    return py::none();
  }
  return out;
}

const Topic topic("predict", [](py::module_& module) { module.def("of_numbers", of_numbers); });

}  // namespace
}  // namespace gramian::bindings
