#include "gramian/keys/numberer.hpp"

#include <atomic>

#include "gramian/keys/long_loop.hpp"

namespace gramian {

Numberer::Numberer(std::int64_t rows, double row_cost, int threads, bool store)
    : rows_(rows),
      chunks_(rows, row_cost),
      notes_(chunks_.threads(threads)),
      codes_(store ? rows : 0) {}

bool Numberer::advance(std::int64_t rows, const Visit& visit) {
  const std::int64_t done = std::ssize(owners_);
  const std::int64_t count =
      std::min(chunks_.count() - done, (rows / chunks_.begin(1) + 1) * tables());
  owners_.resize(done + count);
  parallel_for(count, tables(), [&](int table, std::int64_t k) {
    owners_[done + k] = table;
    visit(table, notes_[table], chunks_.begin(done + k), chunks_.end(done + k));
  });
  return done + count < chunks_.count();
}

Numbering Numberer::finish(const Ranks& ranks) {
  Numbering all{std::move(codes_), std::vector<std::int64_t>(ranks.distinct, rows_), rows_, false};
  std::vector<const std::int32_t*> starts;
  for (const std::int32_t* next = ranks.of_keys.data(); Notes& notes : notes_) {
    starts.push_back(next);
    long_loop(notes.first_rows.size(), [&](std::size_t code) {
      std::int64_t& first = all.first_rows[*next++];
      first = std::min(first, notes.first_rows[code]);
    });
    all.first_missing = std::min(all.first_missing, notes.first_missing);
    notes = {};
  }
  if (all.codes.empty()) return all;
  std::int32_t* const codes = all.codes.data();
  std::atomic<bool> sorted = all.first_missing == rows_;
  parallel_for(ranks.distinct > 0 ? chunks_.count() : 0, tables(), [&](int, std::int64_t chunk) {
    const std::int32_t* const rank = starts[owners_[chunk]];
    const std::span part(codes + chunks_.begin(chunk), codes + chunks_.end(chunk));
    for (std::int32_t& code : part) code = code < 0 ? code : rank[code];
    if (sorted && !std::ranges::is_sorted(part)) sorted = false;
    checkpoint(10 * std::ssize(part));
  });
  all.sorted = sorted;
  for (std::int64_t chunk = 1; chunk < chunks_.count() && all.sorted; ++chunk) {
    all.sorted = codes[chunks_.begin(chunk) - 1] <= codes[chunks_.begin(chunk)];
  }
  return all;
}

}  // namespace gramian
