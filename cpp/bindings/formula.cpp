// What formulas do with a view: cut it, read it to form products, and sum it by level.
#include "bindings/common.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/moments/levels.hpp"

namespace gramian::bindings {
namespace {

View slice(py::handle source, std::int64_t begin, std::int64_t end) {
  View view = view_of(source);
  if (begin < 0 || end < begin || end > view.rows) throw py::index_error("no such rows");
  for (Column& column : view.columns) column = column.slice(begin, end);
  view.rows = end - begin;
  return view;
}

// One column, with NaN where it is missing, and in place if it is one of floats already.
// Float32 stays so: its rounding decides the rank.
py::object floats(py::handle source) {
  const View view = view_of(source);
  if (view.columns.size() != 1) throw py::value_error("need one column");
  if (const Column& column = view.columns[0]; column.plain_floats()) {
    const Strided& values = column.segments[0].values;
    const py::dtype type(column.type == Type::f32 ? "float32" : "float64");
    return py::array(type, {view.rows}, {values.stride}, values.data, source);
  }
  const Data data{view.rows, view.columns, {}, {}, {}, true};
  py::array_t<double> values(view.rows);
  double* const out = values.mutable_data();
  unlocked([&] {
    TileReader(data).for_each_tile(0, data.rows, [&](const Tile& tile, std::int64_t first) {
      const double *kept = tile.column(0), *numbers = tile.column(1);
      for (int i = 0; i < tile.rows; ++i) out[first + i] = kept[i] != 0 ? numbers[i] : kNaN;
    });
  });
  if (data.x[0].type == Type::f32) return values.attr("astype")("float32");
  return values;
}

Moments with_levels(const BoundData& data,
                    const py::array_t<std::int16_t, py::array::c_style>& codes, int levels,
                    int threads) {
  const std::span<const std::int16_t> each(codes.data(), codes.size());
  return unlocked([&] { return accumulate_with_levels(data, each, levels, threads); });
}

const Topic topic("formula", [](py::module_& module) {
  module.def("slice", &slice);
  module.def("floats", &floats);
  module.def("with_levels", &with_levels);
});

}  // namespace
}  // namespace gramian::bindings
