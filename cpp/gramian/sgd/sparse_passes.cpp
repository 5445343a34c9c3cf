#include "gramian/sgd/sparse_walk.hpp"

namespace gramian::sgd {
namespace {

// A centre in two parts: what the reader subtracts, and the offset that is left.
class SplitCentre {
 public:
  SplitCentre(const Centre& centre, const std::vector<int>& full_columns, int terms)
      : shifts(
            full_columns, [&](int j) { return centre.columns[j]; }, centre.y),
        whole_(centre.columns.hi) {
    if (shifts.columns.empty()) return;
    remainder_.assign(whole_, whole_ + terms);
    for (int j : full_columns) remainder_[j] = 0;
  }

  const double* offset() const { return remainder_.empty() ? whole_ : remainder_.data(); }

  const ColumnShifts shifts;

 private:
  const double* whole_;
  Vector remainder_;
};

struct SurveyPart {
  void operator+=(const SurveyPart& other) {
    survey += other.survey;
    found.duplicates |= other.found.duplicates;
    found.missing |= other.found.missing;
  }

  Survey survey;
  Oddities found{};
};

struct SlopePart {
  void operator+=(const SlopePart& other) {
    slope += other.slope;
    misses += other.misses;
  }

  Slope slope;
  double misses = 0;  // The sum of the weighted residuals.
};

GRAMIAN_INLINE void add(DeviationSums& sums, double root, double deviation) {
  const double value = root * deviation;
  sums = {sums.sum + root * value, sums.squares + value * value,
          std::max(sums.peak, std::abs(value)), sums.entries + 1};
}

class SparsePasses : public RowPasses {
 public:
  SparsePasses(const SparseData& data, int threads)
      : RowPasses(data.rest.rows, data.columns, data.row_cost(), threads),
        data_(data),
        full_(full_columns(data)) {}

  Scales measure(const WideVector* means) override {
    const ColumnShifts shifts =
        means ? ColumnShifts(full_, [&](int j) { return (*means)[j]; }, (*means)[terms]) : sample();
    const SurveyPart whole = total(2, [&](Range rows) {
      SurveyPart part{Survey(terms + 1)};
      SparseReader reader(data_, &shifts);
      DeviationSums* const sums = part.survey.sums.data();
      DeviationSums of_y{};
      Tally tally;
      reader.for_each_row(rows, [&](const SparseRow& row, std::int64_t) {
        prefetch_if_wide(row, terms, sums);
        const auto add_row = [&](auto root) {
          for (int k = 0; k < row.size; ++k) {
            prefetch_columns(row, k, sums);
            add(sums[row.indices[k]], root, row.values[k]);
          }
          add(of_y, root, row.y);
        };
        row.weight == 1 ? add_row(std::true_type{}) : add_row(std::sqrt(row.weight));
        tally += {.rows = 1, .weight = row.weight};
      });
      sums[terms] = of_y;
      tally.dropped = reader.dropped();
      part.survey.tally = tally;
      part.found = reader.found();
      return part;
    });
    WideVector near = wide_zeros(terms + 1, column_threads);
    for (const auto& [j, shift] : shifts.columns) near.set(j, shift);
    near.set(terms, shifts.y);
    oddities_ = whole.found;
    Vector rounding = filled(terms + 1, data_.values.rounding(), column_threads);
    rounding[terms] = data_.rest.y[0].rounding();
    return {whole.survey, std::move(near), std::move(rounding), column_threads};
  }

  Slope slope(const Centre& centre, const Vector& coef, bool with_y) const override {
    const SplitCentre split(centre, full_, terms);
    const double* const slopes = coef.data();
    const double level = dot(split.offset(), slopes, terms, column_threads);
    SlopePart whole = total(1, [&](Range rows) {
      Vector sums = zeros(terms);
      double* const gradient = sums.data();
      double loss = 0, misses = 0;
      SparseReader reader(data_, &split.shifts, oddities_);
      reader.for_each_row(rows, [&, level](const SparseRow& row, std::int64_t) {
        prefetch_if_wide(row, terms, slopes, gradient);
        const double residual = dot(row, slopes) - level - (with_y ? row.y : 0);
        const double miss = row.weight * residual;
        add_multiple(row, miss, gradient);
        misses += miss;
        loss += miss * residual;
      });
      return SlopePart{{loss, std::move(sums)}, misses};
    });
    add_multiple(split.offset(), -whole.misses, whole.slope.gradient, column_threads);
    return std::move(whole.slope);
  }

  void walk(const Centre& centre, const Steps& steps, const Order& order, Range positions,
            Walk& walk) const override {
    const SplitCentre split(centre, full_, terms);
    SparseReader reader(data_, &split.shifts, oddities_);
    sparse_walk(reader, split.offset(), steps, order, positions, walk,
                steps.walkers == 1 ? column_threads : 1);
  }

  Storage storage() const override { return {data_.rest, &data_}; }

  std::int64_t usual_batch() const override { return 1; }
  // The order of rows hardly matters within a run whose rates add up to little.
  std::int64_t block_rows(std::int64_t batch, double rate) const override {
    const auto rows = static_cast<double>(count);
    const double harmless = std::max(rows / 4096, std::min(rows / 16, 1 / (512 * rate)));
    return round_up<std::int64_t>(std::clamp<double>(harmless, 1, SparseReader::kBlockRows), batch);
  }
  double batch_curvature(double length, std::int64_t batch) const override {
    return (length + 1) * static_cast<double>(batch);
  }

 private:
  // The first row that counts.
  ColumnShifts sample() const {
    SparseReader reader(data_);
    for (std::int64_t i = 0; i < count; ++i) {
      const SparseRow row = reader.at(i, std::min(2 * i + 1, count));
      if (row.weight == 0) continue;
      Vector values = zeros(full_.size());
      const auto place = [&](int j) { return std::ranges::lower_bound(full_, j) - full_.begin(); };
      for (int k = 0; k < row.size; ++k) {
        const int j = row.indices[k];
        if (std::ranges::binary_search(full_, j)) values[place(j)] = row.values[k];
      }
      return {full_, [&](int j) { return Wide{values[place(j)]}; }, data_.rest.y[0].at(i)};
    }
    return {{}, [](int) { return Wide{}; }, {}};
  }

  const SparseData& data_;
  std::vector<int> full_;
  Oddities oddities_;
};

}  // namespace

std::unique_ptr<RowPasses> sparse_passes(const SparseData& data, int threads) {
  return std::make_unique<SparsePasses>(data, threads);
}

}  // namespace gramian::sgd
