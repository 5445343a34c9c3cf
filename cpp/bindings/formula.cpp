// What formulas do with a view: cut it into chunks, and read it to form products.
#include "bindings/common.hpp"
#include "gramian/input/tile_reader.hpp"

namespace gramian::bindings {
namespace {

View slice(py::handle source, std::int64_t begin, std::int64_t end) {
  View view = view_of(source);
  if (begin < 0 || end < begin || end > view.rows) throw py::index_error("no such rows");
  for (Column& column : view.columns) column = column.slice(begin, end);
  view.rows = end - begin;
  return view;
}

// One column, with NaN where it is missing. Float32 stays so: its rounding decides the rank.
py::object floats(py::handle source) {
  const View view = view_of(source);
  if (view.columns.size() != 1) throw py::value_error("need one column");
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

const Topic topic("formula", [](py::module_& module) {
  module.def("slice", &slice);
  module.def("floats", &floats);
});

}  // namespace
}  // namespace gramian::bindings
