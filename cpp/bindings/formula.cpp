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

// The product of the columns, with NaN where one is missing. Throws BadValue for infinity, which a
// product could otherwise make NaN, to count as missing.
py::array_t<double> product(py::handle source) {
  const View view = view_of(source);
  const Data data{view.rows, view.columns, {}, {}, {}, true};
  py::array_t<double> values(view.rows);
  double* const all = values.mutable_data();
  unlocked([&] {
    TileReader(data).for_each_tile(0, data.rows, [&](const Tile& tile, std::int64_t first) {
      const int rows = tile.rows;
      double* const out = all + first;
      const double* const kept = tile.column(0);
      for (int i = 0; i < rows; ++i) out[i] = kept[i] != 0 ? 1 : kNaN;
      for (int j = 1; j <= data.terms(); ++j) {
        const double* const numbers = tile.column(j);
        for (int i = 0; i < rows; ++i) out[i] *= numbers[i];
      }
    });
  });
  return values;
}

// One column, likewise. Float32 stays so: its rounding decides the rank.
py::object floats(py::handle source) {
  const bool single = view_of(source).columns.at(0).type == Type::f32;
  const py::object values = product(source);
  return single ? values.attr("astype")("float32") : values;
}

Moments with_levels(const BoundData& data,
                    const py::array_t<std::int16_t, py::array::c_style>& codes, int levels,
                    int threads) {
  const std::span<const std::int16_t> each(codes.data(), codes.size());
  return unlocked([&] { return accumulate_with_levels(data, each, levels, threads); });
}

const Topic topic("formula", [](py::module_& module) {
  module.def("slice", &slice);
  module.def("product", &product);
  module.def("floats", &floats);
  module.def("with_levels", &with_levels);
});

}  // namespace
}  // namespace gramian::bindings
