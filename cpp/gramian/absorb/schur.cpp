#include "gramian/absorb/schur.hpp"

#include <algorithm>

#include "gramian/base/threads.hpp"

namespace gramian {
namespace {

// Conjugate gradients end after as many steps as there are unknowns, however weak their links.
constexpr std::int32_t kFewLevels = 32;

}  // namespace

SchurSystem::SchurSystem(const GroupedCells& cells, const std::vector<Effect>& effects,
                         const std::vector<LevelBasis>& bases, int threads)
    : cells_(cells),
      effects_(effects),
      main_basis_(bases[cells.main]),
      threads_(threads),
      main_effects_(effects[cells.main].parameters() * kMaxLanes) {
  auto slope = cells.slopes.begin();
  for (int e = 0; e < std::ssize(effects); ++e) {
    const std::int64_t first = std::ssize(inverse_norms_);
    constants_.push_back(first);
    for (int c = 0; c < effects[e].components(); ++c) {
      const Component component{cells.codes[e].data(), c == 0 ? nullptr : (slope++)->data()};
      (e == cells.main ? main_ : others_).push_back(component);
      if (e != cells.main) firsts_.push_back(first + std::int64_t{c} * effects[e].levels);
    }
    const Array<double>& norms = bases[e].inverse_norms();
    if (e != cells.main) inverse_norms_.insert(inverse_norms_.end(), norms.begin(), norms.end());
  }
  // Each part sums into a vector of its own, so it must have many cells for each of its rows.
  bounds_ = cells.cut(32 * std::ssize(inverse_norms_));
  while (part_sums_.size() + 1 < bounds_.size()) part_sums_.emplace_back(size() + kMaxLanes);
}

template <class Visit>
void SchurSystem::for_each_parameter(Visit visit) const {
  for (int e = 0; e < std::ssize(effects_); ++e) {
    for (std::int64_t k = 0; e != cells_.main && k < effects_[e].parameters(); ++k) {
      visit(effects_[e].row(0, k) + entry_, (constants_[e] + k) * kMaxLanes);
    }
  }
}

void SchurSystem::choose_entries(int entry) {
  entry_ = entry;
  for (int c = 0; c < std::ssize(main_); ++c) {
    main_[c].table = effects_[cells_.main].row(c, 0) + entry;
  }
}

void SchurSystem::sweep(const Array<double>& in, Array<double>& out, double* main_effects) {
  const Elimination system{.starts = cells_.starts.data(),
                           .weights = cells_.weights.empty() ? nullptr : cells_.weights.data(),
                           .main = main_.data(),
                           .inverse_norms = main_basis_.inverse_norms().data(),
                           .main_count = static_cast<int>(main_.size()),
                           .levels = cells_.groups(),
                           .width = effects_[0].width,
                           .others = others_.data(),
                           .firsts = firsts_.data(),
                           .other_count = static_cast<int>(others_.size())};
  const std::int64_t parts = std::ssize(part_sums_);
  const auto sweep_part = [&](int, std::int64_t part) {
    double* const sums = part_sums_[part].data();
    std::fill_n(sums, size(), 0.0);
    for (std::int32_t begin = bounds_[part], end; begin < bounds_[part + 1]; begin = end) {
      end = begin + std::min(1024, bounds_[part + 1] - begin);
      absorb_kernels().eliminate(system, begin, end, in.empty() ? sums : in.data(), sums,
                                 main_effects);
      checkpoint(32 * (cells_.starts[end] - cells_.starts[begin]));
    }
  };
  parallel_for(parts, plan_threads(threads_, parts, 2.0 * cells_.count()), sweep_part);
  std::ranges::fill(out, 0.0);
  for (const Array<double>& sums : part_sums_) {
    for (std::size_t k = 0; k < out.size(); ++k) out[k] += sums[k];
  }
}

void SchurSystem::multiply(const Array<double>& in, Array<double>& out) { sweep(in, out, nullptr); }

void SchurSystem::find_residuals(const Array<double>& parameters, Array<double>& residuals) {
  sweep(parameters, residuals, main_effects_.data());
  for_each_parameter([&](const double* sums, std::int64_t place) {
    for (int j = 0; j < kMaxLanes; ++j) residuals[place + j] = sums[j] - residuals[place + j];
  });
}

void SchurSystem::store(const Array<double>& parameters) const {
  for_each_parameter([&](double* entries, std::int64_t place) {
    std::copy_n(&parameters[place], kMaxLanes, entries);
  });
  const Effect& main = effects_[cells_.main];
  for (std::int64_t k = 0; k < main.parameters(); ++k) {
    std::copy_n(&main_effects_[k * kMaxLanes], kMaxLanes, main.row(0, k) + entry_);
  }
}

void SchurSystem::precondition(const Array<double>& in, Array<double>& out) const {
  for (std::size_t k = 0; k < inverse_norms_.size(); ++k) {
    const double inverse = inverse_norms_[k];
    for (int j = 0; j < kMaxLanes; ++j) out[k * kMaxLanes + j] = in[k * kMaxLanes + j] * inverse;
  }
  for (std::size_t e = 0; e < factors_.size(); ++e) {
    if (!factors_[e]) continue;
    const std::int64_t first = constants_[e] * kMaxLanes;
    std::copy_n(&in[first], std::int64_t{effects_[e].levels} * kMaxLanes, &out[first]);
    factors_[e]->solve(&out[first]);
  }
}

bool SchurSystem::strengthen() {
  if (!factors_.empty()) return false;
  factors_.resize(effects_.size());
  for (int e = 0; e < std::ssize(effects_); ++e) {
    if (e == cells_.main || effects_[e].levels <= kFewLevels) continue;
    factors_[e].emplace(cells_, e, effects_[e].levels, threads_);
  }
  return std::ranges::any_of(factors_, [](const auto& factor) { return factor.has_value(); });
}

}  // namespace gramian
