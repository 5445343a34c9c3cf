#include "gramian/sgd/trickle.hpp"

#include "gramian/sgd/unfailing.hpp"

namespace gramian::sgd {
namespace {

// Products of a few such numbers neither overflow nor vanish.
constexpr double kLeast = 1e-40, kMost = 1e40;
// With fewer entries, a Model of the chunk's columns stays in the cache. The most keeps Ctrl-C
// prompt.
constexpr std::int64_t kFewestEntries = 1 << 12, kMostEntries = 1 << 22;

}  // namespace

std::optional<Trickle> Trickle::prepare(const Ledger& ledger, const SparseData& data,
                                        const Settings& settings, int threads) {
  const Model& head = ledger.head;
  const std::int64_t rows = data.rest.rows;
  const bool plain = settings.learning_rate == 0 && settings.batch <= 1 && settings.intercept &&
                     head.centred && ledger.scale == 1 && data.values.native_size() > 0;
  // Each row has a cost of its own, and takes in every common column.
  const std::int64_t fewest = std::max(kFewestEntries, rows * (6 + 2 * std::ssize(ledger.common)));
  if (!plain || data.entries < fewest || data.entries > kMostEntries || head.pool.floor() == 0) {
    return {};
  }
  Trickle trickle;
  trickle.threads_ = threads;
  const Order order(rows, std::clamp<std::int64_t>(rows / 16, 1, SparseReader::kBlockRows),
                    settings.shuffle, random_bits(settings.seed, head.passes));
  if (!trickle.copy_rows(data, order, head.seen.mean[0])) return {};
  trickle.rounding_ = data.values.rounding();
  trickle.y_rounding_ = data.rest.y[0].rounding();
  trickle.full_ = full_columns(data);

  Array<int> some;
  for (int k = 0; k < trickle.entries_; k += 1 + trickle.entries_ / Pool::kMost) {
    some.push_back(trickle.indices_[k]);
  }
  trickle.pool_ = head.pool;
  trickle.pool_.add(ledger.summary_of(some), true);
  if (!trickle.keeps_scale(ledger)) return {};

  // Any of the chunk's columns may turn common. Little of this room is ever touched.
  const std::size_t room = ledger.common.size() + trickle.entries_ + kMaxLanes;
  trickle.common_.reserve(room);
  trickle.common_.assign(ledger.common.begin(), ledger.common.end());
  trickle.common_.resize(room);
  trickle.columns_.resize(room);
  trickle.scratch_.resize(room);

  trickle.old_head_ = head;
  trickle.old_records_.resize(room + kEntriesAhead);
  trickle.old_coef_.resize(room);
  for (int k = trickle.entries_; int j : ledger.common) {
    trickle.old_records_[k] = ledger.records[j];
    trickle.old_coef_[k++] = ledger.coef[j];
  }
  return trickle;
}

// Rows with no floor need the check that a whole chunk gets. The pool knows only the earlier rows,
// so entries far above those have none either.
bool Trickle::keeps_scale(const Ledger& ledger) const {
  Pool own;
  for (int k = 0; k < Pool::kMost; ++k) {
    const Row& row = rows_[rows_.size() * k / Pool::kMost];
    if (row.size == 0) continue;
    const auto place = random_bits(0, k) % row.size;
    if (ledger.records[row.indices[place]].is_common()) continue;
    own.peaks.push_back(std::sqrt(row.weight) * std::abs(row.values[place]));
  }
  return pool_.floor() > 0 && own.high() <= 5 * pool_.high();
}

bool Trickle::copy_rows(const SparseData& data, const Order& order, Wide y_shift) {
  constexpr int kPadding = std::max(kEntriesAhead + kMaxLanes, SparseReader::kAhead);
  indices_.resize(2 * data.entries + kPadding);
  values_.resize(data.entries);
  rows_.reserve(data.rest.rows);
  const Shifts shifts({}, [](int) { return Wide{}; }, y_shift);
  SparseReader reader(data, &shifts);
  const auto within = trickle_kernels().all_within;
  // A long integer loses digits as a double.
  const double most = data.values.type == Type::f64 ? kMost : 0x1p52;
  bool suits = true;
  int longest = 0;
  const auto copy = [&](Row row, std::int64_t) {
    const double others[] = {row.y, row.weight};
    // A heavy row makes its columns common.
    suits = suits && row.size <= data.entries - entries_ &&
            row.size * data.rest.rows < 16 * kMostEntries && within(others, 2, kLeast, kMost);
    if (!suits) return;
    row.indices = std::copy_n(row.indices, row.size, &indices_[entries_]) - row.size;
    row.values = std::copy_n(row.values, row.size, values_.data() + entries_) - row.size;
    entries_ += row.size;
    longest = std::max(longest, row.size);
    rows_.push_back(row);
  };
  try {
    for (std::int64_t at = 0; suits && at < order.size(); ++at) {
      if (at + 1 < order.size()) reader.expect(order[at + 1].begin);
      reader.for_each_row(order[at], copy);
    }
  } catch (const std::logic_error&) {
    return false;  // The fault to name is the first in the rows' own order.
  }
  std::fill_n(&indices_[entries_], longest + kPadding, 0);
  dropped_ = reader.dropped();
  return suits && !rows_.empty() && within(values_.data(), entries_, kLeast, most);
}

double Trickle::apply(Ledger& ledger, const Settings& settings) noexcept {
  Model& head = ledger.head;
  Summary& seen = head.seen;
  const Wide y_shift = seen.mean[0];
  Flow flow{.records = ledger.records.data(),
            .coef = ledger.coef.data(),
            .common = common_.data(),
            .commons = static_cast<int>(ledger.common.size()),
            .columns = columns_.data(),
            .scratch = scratch_.data(),
            .old_records = old_records_.data(),
            .old_coef = old_coef_.data(),
            .rows = static_cast<double>(seen.rows),
            .weight = seen.weight,
            .loss = head.past.loss,
            .y_mean = 0,
            .y_squares = seen.squares[0],
            .y_peak = seen.peak[0],
            .rest = head.rest,
            .ridge = settings.ridge,
            .row_ridge = settings.row_ridge,
            .floor = pool_.floor(),
            .rounding = static_cast<float>(rounding_)};
  trickle_kernels().take_rows(rows_.data(), static_cast<int>(rows_.size()), flow);

  common_.resize(flow.commons);
  std::ranges::sort(common_);
  ledger.common.swap(common_);
  seen.rows += std::ssize(rows_);
  seen.dropped += dropped_;
  seen.weight = flow.weight;
  seen.mean.set(0, y_shift + Wide{flow.y_mean});
  seen.squares[0] = flow.y_squares;
  seen.peak[0] = flow.y_peak;
  seen.rounding[0] = std::max(seen.rounding[0], y_rounding_);
  ++head.passes;
  head.level = seen.mean[0] - Wide{flow.rest.coef_level / flow.weight};
  head.past.loss = flow.loss;
  head.rest = flow.rest;
  head.pool = std::move(pool_);

  double penalty = flow.rest.penalty;
  for (int j : ledger.common) penalty += square(ledger.coef[j]);
  const double ridge = settings.total_ridge(seen.rows) / seen.weight;
  return mean_loss(ledger, y_shift) + (ridge > 0 ? ridge * penalty : 0);
}

void Trickle::undo(Ledger& ledger) noexcept {
  if (ledger.head.passes != old_head_.passes + 1) return;
  const auto restore = [&](int k, int j) {
    ledger.records[j] = old_records_[k];
    ledger.coef[j] = old_coef_[k];
  };
  for (int k = entries_ - 1; k >= 0; --k) restore(k, indices_[k]);
  ledger.common.swap(common_);
  for (int k = entries_; int j : ledger.common) restore(k++, j);
  ledger.head = std::move(old_head_);
}

// As a reader would, it takes the full columns about their centres.
double Trickle::mean_loss(const Ledger& ledger, Wide y_shift) {
  const double* const coef = ledger.coef.data();
  Wide intercept = ledger.intercept() - y_shift;
  for (int j : full_) intercept += ledger.centre(j) * Wide{coef[j]};
  double weight = 0, loss = 0;
  for (const Row& row : rows_) weight += row.weight;
  const auto run = [&](int begin, int end) {
    double sum = 0;
    for (const Row& row : std::span(rows_).subspan(begin, end - begin)) {
      prefetch_if_wide(row, ledger.terms(), coef);
      double* const values = values_.data() + (row.values - values_.data());
      for (int k = 0; !full_.empty() && k < row.size; ++k) {
        if (!std::ranges::binary_search(full_, row.indices[k])) continue;
        values[k] = (Wide{values[k]} - ledger.centre(row.indices[k])).hi;
      }
      sum += row.weight * square(dot(row, coef) + intercept.hi - row.y);
    }
    return sum;
  };
  const int rows = static_cast<int>(rows_.size());
  unfailing(rows, 5 + 3.0 * entries_ / rows, threads_, run,
            [&](int, double sum) { loss += sum / weight; });
  return loss;
}

}  // namespace gramian::sgd
