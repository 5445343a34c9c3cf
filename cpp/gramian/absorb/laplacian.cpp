#include "gramian/absorb/laplacian.hpp"

#include <algorithm>
#include <queue>

#include "gramian/base/random.hpp"
#include "gramian/base/threads.hpp"

namespace gramian {
namespace {

using Edge = LaplacianFactor::Edge;

class Graph {
 public:
  Graph(std::int32_t vertices, std::uint64_t seed)
      : edges_(vertices), places_(vertices, kUnseen), random_(seed) {}

  void add_all(const Graph& other) {
    for (std::int32_t from = 0; from < std::ssize(edges_); ++from) {
      for (const Edge& edge : other.edges_[from]) add(from, edge);
    }
  }

  // The edges to the vertices that are left, one to each.
  std::vector<Edge>& edges(std::int32_t vertex) {
    merge(edges_[vertex]);
    return edges_[vertex];
  }

  void remove(std::int32_t vertex) {
    places_[vertex] = kRemoved;
    edges_[vertex] = std::vector<Edge>();
  }

  void merge(std::vector<Edge>& edges) {
    std::int32_t kept = 0;
    for (const Edge edge : edges) {
      std::int32_t& place = places_[edge.to];
      if (place == kUnseen) {
        edges[place = kept++] = edge;
      } else if (place != kRemoved) {
        edges[place].weight += edge.weight;
      }
    }
    edges.resize(kept);
    for (const Edge& edge : edges) places_[edge.to] = kUnseen;
  }

  // Whether few neighbours are mostly joined already, as far as one of them shows.
  bool is_nearly_a_clique(const std::vector<Edge>& star) {
    if (star.size() < 3 || star.size() > kMostInClique) return false;
    const std::vector<Edge>& others = edges(star[0].to);
    if (others.size() > 4 * kMostInClique) return false;
    const auto is_joined = [&](const Edge& edge) {
      return std::ranges::find(others, edge.to, &Edge::to) != others.end();
    };
    return 2 * std::ranges::count_if(star, is_joined) >= std::ssize(star) - 1;
  }

  // The exact elimination of the star's centre.
  void join_all(const std::vector<Edge>& star, double total) {
    for (const Edge& from : star) {
      for (const Edge& to : star) {
        if (from.to != to.to) add(from.to, {to.to, from.weight * to.weight / total});
      }
    }
  }

  // Each of an eliminated vertex's neighbours is joined to one of the later ones, which is drawn by
  // weight. The light ones come first, to keep the variance low.
  void join_neighbours(std::vector<Edge>& star) {
    const auto lighter = [](const Edge& a, const Edge& b) { return a.weight < b.weight; };
    if (!std::ranges::is_sorted(star, lighter)) std::ranges::sort(star, lighter);
    const std::size_t count = star.size();
    running_.resize(count);
    double total = 0;
    for (std::size_t i = 0; i < count; ++i) running_[i] = total += star[i].weight;
    for (std::size_t i = 0; i + 1 < count; ++i) {
      const double later = total - running_[i];
      std::size_t drawn = i + 1 + random_.below(count - i - 1);
      if (star[i + 1].weight < star.back().weight) {
        const double point = running_[i] + later * 0x1p-53 * (random_.next() >> 11);
        drawn = std::upper_bound(&running_[i + 1], &running_[count - 1], point) - running_.data();
      }
      const double weight = star[i].weight * (later / total);
      add(star[i].to, {star[drawn].to, weight});
      add(star[drawn].to, {star[i].to, weight});
    }
  }

 private:
  static constexpr std::int32_t kUnseen = -1, kRemoved = -2;
  static constexpr std::size_t kMostInClique = 24;

  // Repeated edges are merged whenever a list would have to grow.
  void add(std::int32_t from, Edge edge) {
    std::vector<Edge>& list = edges_[from];
    if (list.size() == list.capacity()) {
      merge(list);
      list.reserve(std::max<std::size_t>(8, 3 * list.size()));
    }
    list.push_back(edge);
  }

  std::vector<std::vector<Edge>> edges_;
  std::vector<std::int32_t> places_;  // During a merge, where each vertex is in the list.
  std::vector<double> running_;
  Random random_;
};

// What is left of the main levels [begin, end) once they are eliminated.
Graph graph_of(const GroupedCells& cells, int effect, std::int32_t levels, std::int32_t begin,
               std::int32_t end) {
  Graph graph(levels, begin);
  std::vector<Edge> star;
  const Array<std::int32_t>& codes = cells.codes[effect];
  for (std::int32_t group = begin; group < end; ++group) {
    star.clear();
    for (std::int64_t cell = cells.starts[group]; cell < cells.starts[group + 1]; ++cell) {
      if (star.empty() || star.back().to != codes[cell]) star.emplace_back().to = codes[cell];
      star.back().weight += cells.weight(cell);
    }
    checkpoint(50 * std::ssize(star));
    if (star.size() < 2) continue;
    graph.merge(star);
    graph.join_neighbours(star);
  }
  return graph;
}

}  // namespace

LaplacianFactor::LaplacianFactor(const GroupedCells& cells, int effect, std::int32_t levels,
                                 int threads) {
  const std::vector<std::int32_t> bounds = cells.cut(64 * std::int64_t{levels});
  const std::int64_t parts = std::ssize(bounds) - 1;
  Graph graph(levels, cells.groups());
  reduce_in_order(
      parts, plan_threads(threads, parts, 20.0 * cells.count()),
      [&](int, std::int64_t k) {
        return graph_of(cells, effect, levels, bounds[k], bounds[k + 1]);
      },
      [&](const Graph& part) { graph.add_all(part); });

  // The vertex of least degree goes next. A degree is counted again only when its turn comes.
  using Entry = std::pair<std::size_t, std::int32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (std::int32_t vertex = 0; vertex < levels; ++vertex) {
    queue.emplace(graph.edges(vertex).size(), vertex);
  }
  while (!queue.empty()) {
    const auto [degree, vertex] = queue.top();
    queue.pop();
    std::vector<Edge> star = graph.edges(vertex);
    checkpoint(100 * std::ssize(star));
    if (star.size() > degree) {
      queue.emplace(star.size(), vertex);
      continue;
    }
    graph.remove(vertex);
    double total = 0;
    for (const Edge& edge : star) total += edge.weight;
    for (const Edge& edge : star) shares_.push_back({edge.to, edge.weight / total});
    pivots_.push_back({vertex, star.empty() ? 0 : 1 / total, shares_.size()});
    if (graph.is_nearly_a_clique(star)) {
      graph.join_all(star, total);
    } else {
      graph.join_neighbours(star);
    }
  }
}

void LaplacianFactor::solve(double* rows) const {
  const auto row = [=](std::int32_t vertex) { return rows + std::ptrdiff_t{vertex} * kMaxLanes; };
  double own[kMaxLanes];
  std::size_t next = 0;
  for (const Pivot& pivot : pivots_) {
    std::copy_n(row(pivot.vertex), kMaxLanes, own);
    for (; next < pivot.end; ++next) {
      const auto [to, share] = shares_[next];
      for (int j = 0; j < kMaxLanes; ++j) row(to)[j] += share * own[j];
    }
  }
  for (std::size_t k = pivots_.size(); k-- > 0;) {
    const Pivot& pivot = pivots_[k];
    for (int j = 0; j < kMaxLanes; ++j) own[j] = row(pivot.vertex)[j] * pivot.inverse;
    for (next = k == 0 ? 0 : pivots_[k - 1].end; next < pivot.end; ++next) {
      const auto [to, share] = shares_[next];
      for (int j = 0; j < kMaxLanes; ++j) own[j] += share * row(to)[j];
    }
    std::copy_n(own, kMaxLanes, row(pivot.vertex));
  }
  checkpoint(4 * kMaxLanes * std::ssize(shares_));
}

}  // namespace gramian
