#include "gramian/robust/subsample.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/input/scan.hpp"
#include "gramian/robust/probe.hpp"

namespace gramian::robust {
namespace {

// The rows that should bear on each coefficient, for most of them to be good ones.
constexpr int kEnough = 24;

// A random kEnough of the rows that it is offered, whatever their order: those of least hash.
class Lottery {
 public:
  using Ticket = std::pair<std::uint64_t, std::int64_t>;

  std::vector<Ticket> winners;

  void offer(Ticket ticket) {
    if (std::ssize(winners) == kEnough && ticket > winners.back()) return;
    winners.insert(std::ranges::upper_bound(winners, ticket), ticket);
    if (std::ssize(winners) > kEnough) winners.pop_back();
  }
};

void shuffle(RowNumbers& rows, Random& random) {
  for (std::size_t k = 1; k < rows.size(); ++k) std::swap(rows[k], rows[random.below(k + 1)]);
}

void add_hits(const Data& data, const Coordinates& coordinates, const std::vector<Probe>& probes,
              Random& random, int threads, RowNumbers& drawn) {
  const std::uint64_t salt = random.next();
  const auto hold = [&](TileReader& reader, std::int64_t begin, std::int64_t end) {
    std::vector<Lottery> lotteries(probes.size());
    reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
      alignas(64) double scratch[TileReader::kMaxRows];
      for (std::size_t k = 0; k < probes.size(); ++k) {
        probes[k].for_each_hit(tile, scratch, [&](int i, double) {
          lotteries[k].offer({random_bits(salt, first + i), first + i});
        });
      }
    });
    return lotteries;
  };
  std::vector<Lottery> overall(probes.size());
  const Scan scan(data, coordinates.centre.begin(), 0.5 * std::ssize(probes), threads);
  scan.reduce(hold, [&](const std::vector<Lottery>& lotteries) {
    for (std::size_t k = 0; k < probes.size(); ++k) {
      for (const auto& ticket : lotteries[k].winners) overall[k].offer(ticket);
    }
  });
  for (const Lottery& lottery : overall) {
    for (const auto& ticket : lottery.winners) drawn.push_back(ticket.second);
  }
  std::ranges::sort(drawn);
  drawn.erase(std::unique(drawn.begin(), drawn.end()), drawn.end());
  shuffle(drawn, random);
}

}  // namespace

RowNumbers draw_rows(const Census& census, std::int64_t wanted, Random& random) {
  RowNumbers drawn(std::min(wanted, census.rows));
  const std::int64_t count = std::ssize(drawn);
  std::int64_t row = -1, passed = 0;
  for (std::int64_t k = 0; k < count; ++k) {
    const std::int64_t begin = k * census.rows / count, end = (k + 1) * census.rows / count;
    drawn[k] = begin + random.below(end - begin);
    if (census.prior.empty()) continue;
    checkpoint(end - begin);
    while (passed <= drawn[k]) passed += census.prior[++row] > 0;
    drawn[k] = row;
  }
  shuffle(drawn, random);
  return drawn;
}

Subsample::Desk::Desk(const Subsample& sample)
    : sizes(sample.block.padded_rows),
      weights(sample.block.padded_rows),
      rows(sample.data, sample.census_, sample.coordinates, {sizes, weights}, 1, &sample.block) {}

Subsample::Subsample(Excerpt excerpt, const Coordinates& coordinates, int threads)
    : data(std::move(excerpt)),
      block(data, coordinates.centre.begin()),
      coordinates(coordinates),
      threads(threads),
      census_(data, 1),
      desks_(1) {}

Subsample::Desk& Subsample::desk(int worker) {
  if (!desks_[worker]) desks_[worker] = std::make_unique<Desk>(*this);
  return *desks_[worker];
}

void Subsample::share_out(std::int64_t count,
                          const std::function<void(WeightedRows&, std::int64_t)>& task) {
  // A task is a few reweighting steps.
  const double each = 3 * (1000 + block.rows * (5 + square(block.columns) / 50.0));
  const int team = plan_threads(threads, count, each * static_cast<double>(count));
  desks_.resize(std::max<std::size_t>(desks_.size(), team));
  parallel_for(count, team, [&](int worker, std::int64_t k) { task(desk(worker).rows, k); });
}

// Relations come second: only with the rare columns' rows in can they be told from those columns.
std::unique_ptr<Subsample> complete_subsample(const Data& data, const Census& census,
                                              const Coordinates& coordinates, Excerpt excerpt,
                                              RowNumbers drawn, Random& random, int threads) {
  auto sample = std::make_unique<Subsample>(std::move(excerpt), coordinates, threads);
  for (const bool lone : {true, false}) {
    if (std::ssize(drawn) == census.rows) break;
    std::vector<Probe> probes = sparse_probes(sample->block, coordinates, kEnough, random);
    if (probes.empty()) break;
    std::erase_if(probes, [lone](const Probe& probe) { return probe.lone() != lone; });
    if (probes.empty()) continue;
    add_hits(data, coordinates, probes, random, threads, drawn);
    sample.reset();
    sample = std::make_unique<Subsample>(Excerpt(data, drawn, threads), coordinates, threads);
  }
  return sample;
}

}  // namespace gramian::robust
