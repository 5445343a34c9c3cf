#include "gramian/absorb/within.hpp"

#include "gramian/input/tile_reader.hpp"

namespace gramian {

class Within::Subtracter : public ComputedColumns::Reader {
 public:
  Subtracter(const Within& within, int capacity)
      : within_(within),
        reader_(within.data_, capacity),
        room_(round_up(capacity, kMaxLanes) * kMaxLanes) {
    reader_.set_shifts(within.centre_.begin());
  }

  const Tile& load(std::int64_t first, int count) override {
    const Tile& tile = reader_.load_unweighted(first, count);
    list_components(within_.effects_, within_.rows_, first, components_);
    absorb_kernels().subtract(components_.data(), static_cast<int>(components_.size()),
                              within_.effects_[0].width, tile, room_.data());
    for (int i = 0; i < count && tile.tally.dropped > 0; ++i) {
      for (int j = 1; j < tile.columns && tile.column(0)[i] == 0; ++j) tile.column(j)[i] = kNaN;
    }
    return tile;
  }

 private:
  const Within& within_;
  TileReader reader_;
  AlignedVector room_;
  std::vector<Component> components_;
};

Within::Within(Data data, KeyedRows rows, std::vector<Effect> effects,
               std::span<const double> centre)
    : data_(std::move(data)),
      rows_(std::move(rows)),
      effects_(std::move(effects)),
      centre_(data_.variables()) {
  data_.weights.reset();
  data_.drop_missing = true;
  for (int j = 0; j < data_.variables(); ++j) centre_.set(j, {centre[j]});
}

std::vector<Column> Within::columns() const {
  std::vector<Column> columns;
  for (int j = 0; j < data_.variables(); ++j) {
    columns.push_back({Type::f64, false, {1}, {{0, data_.rows, {}, {}}}, {this, j, 0}});
  }
  return columns;
}

std::unique_ptr<ComputedColumns::Reader> Within::reader(int capacity) const {
  return std::make_unique<Subtracter>(*this, capacity);
}

}  // namespace gramian
