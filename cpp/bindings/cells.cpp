// Scores summed by cluster and level. Python's are always compact.
#include "bindings/common.hpp"
#include "gramian/inference/level_cells.hpp"

namespace gramian::bindings {
namespace {

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;
using Codes = py::array_t<std::int32_t, py::array::c_style | py::array::forcecast>;

void check_below(const std::vector<std::int32_t>& codes, py::ssize_t end) {
  if (std::ranges::any_of(codes, [=](std::int32_t code) { return code < 0 || code >= end; })) {
    throw py::index_error("no such cluster or level");
  }
}

// Each part comes with the new number of each of its clusters.
LevelCells join(const std::vector<std::pair<const LevelCells*, Codes>>& parts) {
  LevelCells total(parts.at(0).first->targets());
  for (const auto& [cells, codes] : parts) {
    if (cells->targets() != total.targets()) throw py::value_error("the targets differ");
    check_below(cells->clusters, codes.size());
  }
  unlocked([&] {
    for (const auto& [cells, codes] : parts) {
      total.merge(*cells, {codes.data(), static_cast<std::size_t>(codes.size())});
    }
    total.compact();
  });
  return total;
}

template <class Find>
Doubles by_target(const LevelCells& cells, int levels, int columns, Find find) {
  check_below(cells.levels, levels);
  Doubles all({cells.targets(), levels, columns});
  double* out = all.mutable_data();
  unlocked([&] {
    for (int y = 0; y < cells.targets(); ++y) {
      const Matrix found = find(y);
      out = std::copy(found[0], found[levels], out);
    }
  });
  return all;
}

Doubles by_level(const LevelCells& cells, int levels, const Doubles& totals) {
  if (totals.ndim() != 3 || totals.shape(1) != cells.targets() || totals.shape(2) < 1) {
    throw py::value_error("wrong shape");
  }
  check_below(cells.clusters, totals.shape(0));
  const auto width = static_cast<int>(totals.shape(2));
  return by_target(cells, levels, width,
                   [&](int y) { return cells.by_level(y, levels, totals.data(), width - 1); });
}

Doubles products(const LevelCells& cells, int levels, int threads) {
  return by_target(cells, levels, levels,
                   [&](int y) { return cells.products(y, levels, threads); });
}

py::tuple state_of(const LevelCells& cells) {
  const py::ssize_t count = std::ssize(cells.levels), targets = cells.targets();
  return py::make_tuple(Codes(count, cells.clusters.data()), Codes(count, cells.levels.data()),
                        Doubles({count, targets}, cells.sums.data()));
}

LevelCells from_state(const py::tuple& state) {
  const auto [clusters, levels, sums] = state.cast<std::tuple<Codes, Codes, Doubles>>();
  if (sums.ndim() != 2 || clusters.size() != sums.shape(0) || levels.size() != sums.shape(0)) {
    throw py::value_error("wrong shape");
  }
  LevelCells cells(static_cast<int>(sums.shape(1)));
  cells.clusters.assign(clusters.data(), clusters.data() + clusters.size());
  cells.levels.assign(levels.data(), levels.data() + levels.size());
  cells.sums.assign(sums.data(), sums.data() + sums.size());
  check_below(cells.clusters, INT32_MAX);
  return cells;
}

const Topic topic("cells", [](py::module_& module) {
  py::class_<LevelCells>(module, "Cells")
      .def(py::init(&join))
      .def_property_readonly("count", [](const LevelCells& cells) { return cells.levels.size(); })
      .def("by_level", by_level)
      .def("products", products)
      .def(py::pickle(&state_of, &from_state));
});

}  // namespace
}  // namespace gramian::bindings
