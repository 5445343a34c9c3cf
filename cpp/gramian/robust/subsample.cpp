#include "gramian/robust/subsample.hpp"

#include "gramian/input/scan.hpp"
#include "gramian/parallel/interrupt.hpp"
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

void add_hits(const Data& data, const Frame& frame, const std::vector<Probe>& probes,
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
  const Scan scan(data, frame.centre.begin(), 0.5 * std::ssize(probes), threads);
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
  return drawn;
}

// Relations come second: only with the rare columns' rows in can they be told from those columns.
void add_rare_rows(const Data& data, const Frame& frame, Random& random, int threads,
                   RowNumbers& drawn) {
  for (const bool lone : {true, false}) {
    const Block block(Excerpt(data, drawn), frame.centre.begin());
    std::vector<Probe> probes = sparse_probes(block, frame, kEnough, random);
    if (probes.empty()) return;
    std::erase_if(probes, [lone](const Probe& probe) { return probe.lone() != lone; });
    if (!probes.empty()) add_hits(data, frame, probes, random, threads, drawn);
  }
}

Subsample::Subsample(const Data& whole, const RowNumbers& drawn, const Frame& frame)
    : data(whole, drawn),
      block(data, frame.centre.begin()),
      census_(data, 1),
      sizes_(block.padded_rows),
      weights_(block.padded_rows),
      rows(data, census_, frame, {sizes_, weights_}, 1, &block) {}

}  // namespace gramian::robust
