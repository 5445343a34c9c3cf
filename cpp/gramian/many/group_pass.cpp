// The groups are cut into bands whose tables are of a bounded size, and a band's rows into chunks.
// A task sums one chunk into a table of its own; a band's tables are added in order and solved.
#include "gramian/many/group_pass.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/input/excerpt.hpp"
#include "gramian/many/rows.hpp"

namespace gramian {
namespace {

constexpr int kRows = ExactReader::kRows;

// Each group is shifted by one of its own rows, so that a constant becomes exactly 0, or its
// low word.
struct Shifts {
  std::vector<double> values;
  std::unique_ptr<bool[]> known;  // Entry 1 + slot; entry 0 is spare.
  int lacking = 0;

  void take(std::ptrdiff_t slot, const ExactRows& from, int row, int variables) {
    for (int j = 0; j < variables; ++j) {
      values[slot * variables + j] = from.values[j * from.stride + row];
    }
  }
};

struct GroupBand {
  int first, size;  // Among the groups.
  RowRange rows;
  std::int64_t chunks;
  Shifts shifts{};
  double most_rows = 0;  // That one group has in one chunk.

  std::int64_t cut(std::int64_t chunk) const {
    return std::min(rows.begin + chunk * ceil_div(rows.end - rows.begin, chunks), rows.end);
  }
};

struct Worker {
  Worker(const Data& data) : reader(data) {}

  ExactReader reader;
  AlignedVector sums, scratch, waiting;
  std::vector<std::int32_t> first_waiting;
  Backlog backlog;
  // The rows of a tile that belong to the band, and their groups' places in it.
  std::int32_t rows[kRows], slots[kRows];
};

// Takes a band's sums, on any thread. None was rounded more than `chain` times.
using Finish = std::function<void(const GroupTable& table, const std::int32_t* groups, double chain,
                                  AlignedVector& scratch)>;

// With W the weight, s the sums and Q the products about a shift: mean = shift + s / W, and
// cross = Q - s s' / W. Of a constant, that leaves only rounding.
Moments centred(const Data& data, const Wide* sums, const double* shifts) {
  const int variables = data.variables();
  Moments moments(data.terms(), data.targets());
  moments.rows = static_cast<std::int64_t>(sums[sum_count(variables) - 1].hi);
  moments.weight = sums[0];
  moments.careful = true;
  for (int i = 0; i < variables && moments.rows > 0; ++i) {
    const Wide* const row = sums + triangle(i + 1);
    const Wide offset = row[0] / sums[0];
    moments.mean.set(i, Wide{shifts[i]} + offset);
    moments.rounding[i] = data.source(i)->rounding();
    moments.cross.fill_row(i, [&](int j) { return row[1 + j] - offset * sums[triangle(j + 1)]; });
    if (moments.cross(i, i).hi < 1e-29 * row[1 + i].hi) moments.cross.set(i, i, {});
  }
  return moments;
}

class Pass {
 public:
  Pass(const Data& data, const KeyCoder& keys, std::span<const std::int32_t> groups,
       Precision precision, std::int64_t kept, Finish finish)
      : data_(data),
        keys_(keys),
        groups_(groups),
        kept_(kept),
        finish_(std::move(finish)),
        kernel_(precision == Precision::careful ? group_kernels().careful : group_kernels().fast),
        words_(kernel_.record_size(data.variables())),
        careful_(precision == Precision::careful) {
    if (std::ssize(groups) < keys.count()) places_ = places_of(keys, groups);
  }

  void run(int requested) {
    const double cost = static_cast<double>(data_.rows) * (2 + words_ / 4.0);
    const int threads = plan_threads(requested, data_.rows, cost);
    keys_.sorted() ? cut_sorted() : cut_shuffled(threads);
    std::vector<std::pair<GroupBand*, std::int64_t>> tasks;
    std::vector<GroupBand*> shared;
    for (GroupBand& band : bands_) {
      for (std::int64_t chunk = 0; chunk < band.chunks; ++chunk) tasks.emplace_back(&band, chunk);
      if (band.chunks > 1) shared.push_back(&band);
    }
    std::vector<std::unique_ptr<Worker>> workers(threads);
    const auto worker = [&](int index) -> Worker& {
      if (!workers[index]) workers[index] = std::make_unique<Worker>(data_);
      return *workers[index];
    };
    parallel_for(std::ssize(shared), std::min<std::int64_t>(threads, std::ssize(shared)),
                 [&](int index, std::int64_t k) {
                   find_shifts(*shared[k], worker(index), shared.size() > 1 ? 1 : threads);
                 });
    AlignedVector total, scratch;
    auto merging = tasks.begin();
    reduce_in_order(
        std::ssize(tasks), std::min<std::int64_t>(threads, std::ssize(tasks)),
        [&](int index, std::int64_t task) {
          const auto [band, chunk] = tasks[task];
          Worker& mine = worker(index);
          sum(*band, chunk, mine);
          if (band->chunks > 1) return std::move(mine.sums);
          solve(*band, mine.sums, mine.scratch);
          return AlignedVector();
        },
        [&](AlignedVector&& sums) {
          const auto [band, chunk] = *merging++;
          if (band->chunks == 1) return;
          band->most_rows = std::max(band->most_rows, kernel_.most_rows(table(*band, sums)));
          if (chunk == 0) return void(total = std::move(sums));
          kernel_.merge(total.data(), sums.data(), sums.size());
          if (chunk + 1 == band->chunks) solve(*band, total, scratch);
        });
  }

 private:
  // A chunk is long enough to pay for its table, and else short, as rounding errors grow with it.
  static std::int64_t chunks_for(std::int64_t rows, std::int64_t groups) {
    const auto root = static_cast<std::int64_t>(std::sqrt(static_cast<double>(rows)));
    const std::int64_t chunks = rows / std::max({std::int64_t{8192}, 24 * groups, root}) / 2 * 2;
    // Two chunks are of one size, as two bands of groups need not be.
    return chunks > 0 ? chunks : rows >= std::max<std::int64_t>(16384, 16 * groups) ? 2 : 1;
  }

  // Each band has rows of its own, and a table that stays in the cache.
  void cut_sorted() {
    const int most = std::max(32768 / words_, kMaxLanes), count = std::ssize(groups_);
    for (int first = 0, size; first < count; first += size) {
      const std::int64_t begin = keys_.first_rows()[groups_[first]];
      const auto end = [&](int groups) { return end_of_group(keys_, groups_[first + groups - 1]); };
      for (size = 1; first + size < count && size < most && end(size + 1) - begin < 16384;) ++size;
      bands_.push_back({first, size, {begin, end(size)}, chunks_for(end(size) - begin, size)});
    }
  }

  // Each band reads all the keys, so there are as few as memory and the threads allow. With one
  // chunk a group's sums do not depend on its band, and only then may the threads choose them.
  void cut_shuffled(int threads) {
    const std::int64_t count = std::ssize(groups_), chunks = chunks_for(data_.rows, count);
    // In doubles: a table is smaller than half the result, and than one column of the data.
    const std::int64_t half = std::int64_t{keys_.count()} * kept_ / 2;
    const std::int64_t most = std::max<std::int64_t>(1 << 21, std::min(half, data_.rows));
    std::int64_t bands = ceil_div(count * words_, most);
    if (chunks == 1) bands = round_up(bands, std::min(threads, 8));
    const std::int64_t size = ceil_div(count, bands);
    for (std::int64_t first = 0; first < count; first += size) {
      bands_.push_back({static_cast<int>(first),
                        static_cast<int>(std::min(size, count - first)),
                        {0, data_.rows},
                        chunks});
    }
  }

  // Fills the worker's rows and slots for a tile, and returns how many there are.
  int pick(const GroupBand& band, std::int64_t first, int count, Worker& worker) const {
    std::int32_t codes[kRows];
    keys_.read(first, count, codes);
    checkpoint(8 * count);
    if (!places_.empty()) {
      for (int i = 0; i < count; ++i) codes[i] = places_[1 + codes[i]];
    }
    return group_kernels().pick(codes, count, band.first, band.size, worker.rows, worker.slots);
  }

  // Calls visit(rows, picked) for each tile that holds rows of the band.
  template <class Visit>
  void scan(const GroupBand& band, RowRange range, Worker& worker, Visit visit) const {
    for (std::int64_t first = range.begin; first < range.end; first += kRows) {
      const auto count = static_cast<int>(std::min<std::int64_t>(kRows, range.end - first));
      const int picked = pick(band, first, count, worker);
      if (picked == 0) continue;
      visit(worker.reader.load(first, count), picked);
      checkpoint(picked * words_);
    }
  }

  void clear_shifts(GroupBand& band) const {
    const std::size_t size = std::size_t(band.size) * data_.variables() + kMaxLanes;
    band.shifts = {std::vector<double>(size), std::make_unique<bool[]>(1 + band.size), band.size};
  }

  void adopt_shifts(Shifts& shifts, const ExactRows& from, const Worker& worker, int picked) const {
    if (shifts.lacking == 0) return;
    // Without a branch, which tiny groups would mispredict.
    int fresh[kRows], count = 0;
    bool* const known = shifts.known.get() + 1;
    for (int i = 0; i < picked; ++i) {
      const int slot = worker.slots[i];
      const bool was_known = known[slot], present = from.weights[worker.rows[i]] != 0;
      known[present ? slot : -1] = true;
      fresh[count] = i;
      count += present & !was_known;
    }
    shifts.lacking -= count;
    for (int i : std::span(fresh, count)) {
      shifts.take(worker.slots[i], from, worker.rows[i], data_.variables());
    }
  }

  // Shifts each group by its first row, unless that is absent.
  void shift_to_first_rows(GroupBand& band, int threads) const {
    clear_shifts(band);
    const int variables = data_.variables();
    const int most = std::max(8192 / variables, kRows), tasks = ceil_div(band.size, most);
    const double cost = 10.0 * variables * band.size;
    parallel_for(tasks, plan_threads(threads, tasks, cost), [&](int, std::int64_t task) {
      const std::int64_t begin = task * most;
      std::vector<std::int64_t> rows(std::min<std::int64_t>(most, band.size - begin));
      for (std::size_t k = 0; k < rows.size(); ++k) {
        rows[k] = keys_.first_rows()[groups_[band.first + begin + k]];
      }
      const Excerpt firsts(data_, rows, 1);
      ExactReader reader(firsts);
      for (std::int64_t first = 0; first < firsts.rows; first += kRows) {
        const auto count = static_cast<int>(std::min<std::int64_t>(kRows, firsts.rows - first));
        const ExactRows from = reader.load(first, count);
        for (int i = 0; i < count; ++i) {
          band.shifts.take(begin + first + i, from, i, variables);
          band.shifts.known[1 + begin + first + i] = from.weights[i] != 0;
        }
      }
    });
    band.shifts.lacking = static_cast<int>(
        std::count(&band.shifts.known[1], &band.shifts.known[1] + band.size, false));
  }

  // For a band of several chunks, which must share their shifts. A group's first row mostly serves.
  void find_shifts(GroupBand& band, Worker& worker, int threads) const {
    constexpr int kGlance = 32;
    shift_to_first_rows(band, threads);
    const auto look = [&](std::int64_t first, int count) {
      scan(band, {first, std::min(first + count, band.rows.end)}, worker,
           [&](const ExactRows& from, int picked) {
             adopt_shifts(band.shifts, from, worker, picked);
           });
    };
    for (int slot = 0; slot < band.size; ++slot) {
      if (!band.shifts.known[1 + slot])
        look(keys_.first_rows()[groups_[band.first + slot]], kGlance);
    }
    std::int64_t first = band.rows.begin;
    for (; first < band.rows.end && band.shifts.lacking > 0; first += kRows) look(first, kRows);
  }

  GroupTable table(const GroupBand& band, AlignedVector& sums) const {
    return {band.size, data_.variables(), keys_.sorted(), sums.data(), band.shifts.values.data()};
  }

  // Into the worker's sums.
  void sum(GroupBand& band, std::int64_t chunk, Worker& worker) const {
    if (band.chunks == 1) clear_shifts(band);
    worker.sums.assign(std::size_t(band.size) * words_, 0.0);
    if (data_.variables() > group_kernels().narrow) {
      const std::size_t rows = std::min<std::int64_t>(Backlog::kRows, data_.rows);
      worker.waiting.resize(rows * Backlog::width(data_.variables()) * (careful_ ? 2 : 1) + 1);
      worker.first_waiting.resize(band.size, -1);
      worker.backlog.rows = worker.waiting.data();
      worker.backlog.first = worker.first_waiting.data();
    }
    scan(band, {band.cut(chunk), band.cut(chunk + 1)}, worker,
         [&](const ExactRows& from, int picked) {
           if (band.chunks == 1) adopt_shifts(band.shifts, from, worker, picked);
           kernel_.add(table(band, worker.sums), from, worker.rows, worker.slots, picked,
                       worker.backlog);
         });
    kernel_.settle(table(band, worker.sums), worker.backlog);
  }

  void solve(GroupBand& band, AlignedVector& sums, AlignedVector& scratch) const {
    // A sum is rounded for each of its rows in a chunk, and then for each chunk. The solver knows
    // the rows of a group that has but one chunk.
    const double chain = band.chunks > 1 ? band.most_rows + band.chunks : kInfinity;
    finish_(table(band, sums), groups_.data() + band.first, chain, scratch);
    band.shifts = {};
  }

  const Data& data_;
  const KeyCoder& keys_;
  const std::span<const std::int32_t> groups_;
  const std::int64_t kept_;  // The doubles that the caller keeps of each group.
  const Finish finish_;
  const GroupKernel& kernel_;
  const int words_;  // The doubles in a group's sums.
  const bool careful_;
  std::vector<std::int32_t> places_;  // Empty if every group is tried.
  std::vector<GroupBand> bands_;
};

}  // namespace

void try_groups(const Data& data, const KeyCoder& keys, std::span<const std::int32_t> groups,
                Precision precision, int threads, ManyResults& results) {
  const GroupKernels& kernels = group_kernels();
  const GroupKernel& kernel = precision == Precision::careful ? kernels.careful : kernels.fast;
  const auto solve = [&](const GroupTable& table, const std::int32_t* fits, double chain,
                         AlignedVector& scratch) {
    const std::size_t size = lane_scratch_size(results.model, 1);
    scratch.resize(size + results.model.figures() * kMaxLanes);
    kernel.solve(table, fits, table.size, chain, scratch.data(), scratch.data() + size, results);
  };
  Pass(data, keys, groups, precision, results.model.figures(), solve).run(threads);
}

void sum_groups(const Data& data, const KeyCoder& keys, std::span<const std::int32_t> groups,
                int threads, const VisitGroup& visit) {
  const int size = sum_count(data.variables());
  const auto read = [&](const GroupTable& table, const std::int32_t* codes, double,
                        AlignedVector&) {
    std::vector<Wide> sums(size);
    for (int slot = 0; slot < table.size; ++slot) {
      checkpoint(100 * size);
      group_kernels().careful.read(table, slot, sums.data());
      const double* const shifts = table.shifts + std::ptrdiff_t{slot} * table.variables;
      visit(codes[slot], centred(data, sums.data(), shifts));
    }
  };
  Pass(data, keys, groups, Precision::careful, 2 * size, read).run(threads);
}

std::vector<std::int32_t> places_of(const KeyCoder& keys, std::span<const std::int32_t> groups) {
  std::vector<std::int32_t> places(1 + keys.count(), -1);
  for (std::int32_t place = 0; std::int32_t code : groups) places[1 + code] = place++;
  return places;
}

}  // namespace gramian
