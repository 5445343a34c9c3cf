#include "gramian/penalties/folds.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/random.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/input/excerpt.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian {
namespace {

// A fold's rows within one stretch are copied together and summed as any data is, so that each
// fold has every digit, and a column that is constant there is exactly so. A piece must be long
// enough to pay for the judging of its sums.
std::int64_t rows_of_piece(const Data& data) {
  constexpr int kValues = 1 << 20;
  return std::max(kValues / (data.variables() + 1), 16 * data.terms());
}

bool is_row_major(const Data& data) {
  const auto masked = [](const Column& column) { return column.segments[0].mask.data; };
  return data.terms() > 1 && adjacent_columns(data.x) == data.terms() &&
         std::ranges::none_of(data.x, masked);
}

// As an Excerpt's terms, but a whole row is copied at a time, into `space`.
std::vector<Column> copy_whole_rows(std::vector<Column> terms, std::span<const std::int64_t> rows,
                                    Array<double>& space) {
  constexpr std::size_t kAhead = 16, kLine = 64;
  const Strided from = terms[0].segments[0].values;
  const std::size_t size = element_size(terms[0].type), length = size * terms.size();
  space.resize(std::max(space.size(), ceil_div(rows.size() * length, sizeof(double))));
  std::byte* const out = reinterpret_cast<std::byte*>(space.data());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::byte* const later = from.skip(rows[std::min(i + kAhead, rows.size() - 1)]).data;
    for (std::size_t k = 0; k < std::min(length, 8 * kLine); k += kLine)
      __builtin_prefetch(later + k);
    std::memcpy(out + i * length, from.skip(rows[i]).data, length);
  }
  for (std::size_t j = 0; j < terms.size(); ++j) {
    terms[j].segments = {
        {0, std::ssize(rows), {out + j * size, static_cast<std::ptrdiff_t>(length)}, {}}};
  }
  return terms;
}

// `rows` ascend.
Moments sum_piece(const Data& data, std::span<const std::int64_t> rows, Array<double>& space) {
  if (rows.empty()) return Moments(data.terms(), data.targets());
  const bool adjacent = rows.back() - rows.front() < std::ssize(rows);
  if (!adjacent && !is_row_major(data)) return accumulate(Excerpt(data, rows, 1), 1);
  Excerpt piece({data.rows, {}, data.y, data.weights, {}, data.drop_missing}, rows, 1);
  if (adjacent) {
    for (const Column& term : data.x) piece.x.push_back(term.slice(rows.front(), rows.back() + 1));
  } else {
    piece.x = copy_whole_rows(data.x, rows, space);
  }
  return accumulate(piece, 1);
}

std::vector<Moments> sum_stretches(const Data& data, const Dealing& dealing,
                                   const std::int32_t* codes, int requested) {
  const int count = dealing.count;
  const std::int64_t stretches =
      std::max<std::int64_t>(1, ceil_div(data.rows, count * rows_of_piece(data)));
  const std::int64_t length = ceil_div(data.rows, stretches);
  const int threads =
      plan_threads(requested, stretches * count, data.rows * (1 + square(data.variables()) / 90));
  struct Worker {
    std::int64_t stretch = -1;
    std::vector<std::int32_t> dealt;
    std::vector<std::int64_t> rows;
    Array<double> space;
  };
  std::vector<Worker> workers(threads);
  std::vector<Moments> folds;
  std::int64_t finished = 0;
  reduce_in_order(
      stretches * count, threads,
      [&](int index, std::int64_t task) {
        Worker& worker = workers[index];
        const std::int64_t stretch = task / count, fold = task % count, begin = stretch * length;
        const std::int64_t size = std::clamp<std::int64_t>(data.rows - begin, 0, length);
        if (!codes && std::exchange(worker.stretch, stretch) != stretch) {
          worker.dealt.resize(size);
          dealing.deal(begin, worker.dealt);
        }
        const std::int32_t* const of_row = codes ? codes + begin : worker.dealt.data();
        worker.rows.resize(size + 1);
        std::size_t found = 0;
        for (std::int64_t i = 0; i < size; ++i) {
          worker.rows[found] = begin + i;
          found += of_row[i] == fold;
        }
        return sum_piece(data, {worker.rows.data(), found}, worker.space);
      },
      [&](Moments&& piece) {
        const std::int64_t task = finished++;
        if (task < count) return folds.push_back(std::move(piece));
        folds[task % count].merge(piece);
      });
  if (codes) folds[0].dropped += std::count(codes, codes + data.rows, -1);
  return folds;
}

// Each part's rows are moved from its own means to those of the whole.
Moments stacked(std::span<const Moments* const> parts, int rows, int threads) {
  Moments whole;
  whole.terms = parts[0]->terms;
  whole.targets = parts[0]->targets;
  whole.careful = true;
  whole.rounding = parts[0]->rounding;
  const int count = whole.variables();
  whole.mean = parts[0]->mean;
  for (const Moments* part : parts) {
    whole.rows += part->rows;
    whole.dropped += part->dropped;
    whole.log_weight += part->log_weight;
    whole.weight += part->weight;
    const Wide share = part->weight / whole.weight;
    for (int j = 0; j < count; ++j) {
      whole.mean.set(j, whole.mean[j] + (part->mean[j] - whole.mean[j]) * share);
      whole.rounding[j] = std::max(whole.rounding[j], part->rounding[j]);
    }
  }
  Root root(rows, count + 1);
  WideArray squares(count);
  for_each_index(count + 1, rows, threads, [&](int j) {
    WideOut out = root.column(j);
    for (const Moments* part : parts) {
      const Root& own = *part->cross.root();
      std::copy_n(own.column(j).hi, own.rows(), out.hi);
      std::copy_n(own.column(j).lo, own.rows(), out.lo);
      if (j < count) add_scaled(out, part->mean[j] - whole.mean[j], own.column(count), own.rows());
      out = out + own.rows();
    }
    for (int i = 0; i < root.stride() - rows; ++i) out.set(i, {});
    if (j < count) squares.set(j, dot(root.column(j), root.column(j), root.stride()));
    checkpoint(40 * rows);
  });
  whole.cross = Symmetric(std::move(root), std::move(squares), parts[0]->cross.packing());
  return whole;
}

}  // namespace

void Dealing::deal(std::int64_t begin, std::span<std::int32_t> folds) const {
  const std::int64_t first = first_row + begin, end = first + std::ssize(folds);
  const std::uint64_t stream = random_bits(seed, 0);
  std::vector<std::int32_t> order(count);
  for (std::int64_t start = first - first % count; start < end; start += count) {
    Random random(random_bits(stream, start));
    for (int k = 0; k < count; ++k) {
      const auto place = random.below(k + 1);
      order[k] = order[place];
      order[place] = k;
    }
    for (std::int64_t row = std::max(start, first); row < std::min(start + count, end); ++row) {
      folds[row - first] = order[row - start];
    }
  }
}

std::vector<Moments> sum_folds(const Data& data, const Dealing& dealing, const std::int32_t* codes,
                               int threads) {
  try {
    return sum_stretches(data, dealing, codes, threads);
  } catch (const BadValue& fault) {
    if (fault.row >= 0) accumulate_roughly(data, threads);  // It names the first of all the rows.
    throw;
  }
}

Moments merged(std::span<const Moments* const> parts, int threads) {
  std::int64_t rows = 0, dropped = 0;
  std::vector<const Moments*> counted;
  for (const Moments* part : parts) {
    const Root* const root = part->cross.root();
    if (part->rows > 0) {
      rows += root ? root->rows() : Moments::kMaxColumns + 1;
      counted.push_back(part);
    } else {
      dropped += part->dropped;
    }
    if (part->terms != parts[0]->terms || part->targets != parts[0]->targets) {
      throw std::invalid_argument("cannot merge the moments of different columns");
    }
  }
  if (rows > 0 && rows <= parts[0]->terms) {
    Moments whole = stacked(counted, static_cast<int>(rows), threads);
    whole.dropped += dropped;
    return whole;
  }
  Moments whole(parts[0]->terms, parts[0]->targets);
  for (const Moments* part : parts) {
    whole.merge(*part);
    checkpoint(20 * whole.cross.size());
  }
  return whole;
}

}  // namespace gramian
