#include "gramian/robust/criterion.hpp"

namespace gramian::robust {
namespace {

constexpr double kGaussianMad = 0.6744897501960817;

}  // namespace

std::int64_t Criterion::covered(std::int64_t rows) const {
  return std::min<std::int64_t>(std::max<std::int64_t>(std::llround(coverage * rows), rank + 1),
                                rows);
}

Assessment Criterion::judge(const Sizes& sizes, double floor) const {
  // With a scale of 0 every loss keeps the rows that lie on the fit, and no others.
  const Assessment exact{{Loss::Shape::hard, floor}, 0, 0, true};
  const auto rows = static_cast<double>(sizes.count);
  switch (kind) {
    case Kind::rescaled: {
      const double scale = sizes.median() / kGaussianMad;
      if (scale <= floor / 2) return {exact.loss, 0, kNaN, true};
      return {{shape, cutoff * scale}, scale};
    }
    case Kind::fixed:
      if (cutoff == 0) return exact;
      if (shape == Loss::Shape::hard) return {{shape, cutoff}, cutoff};
      if (shape == Loss::Shape::huber) return {{shape, cutoff}, cutoff / kHuber};
      return {{shape, cutoff}, cutoff / kFinalBisquare, sizes.bisquare_loss(cutoff)};
    case Kind::smooth: {
      // The losses sum to (n - p) / 2, which they cannot unless more rows than that miss the fit.
      const double guess = sizes.smallest(sizes.count - (sizes.count - rank) / 2);
      if (guess <= floor / 2) return exact;
      const double found = sizes.bisquare_cutoff((rows - rank) / 2, 2 * guess);
      return {{Loss::Shape::bisquare, found}, found / kBreakdown, found / kBreakdown};
    }
    case Kind::trimmed:
    case Kind::median: {
      const std::int64_t h = covered(sizes.count);
      const double edge = sizes.smallest(h);
      if (edge <= floor / 2) return exact;
      if (kind == Kind::median) return {{shape, edge}, edge, square(edge)};
      const auto [inside, squares] = sizes.within(edge);
      return {{shape, edge}, edge, squares - (inside - h) * square(edge)};
    }
    case Kind::consensus:
      break;
  }
  const double edge = cutoff > 0 ? cutoff : floor;
  const auto [inside, squares] = sizes.within(edge);
  return {{shape, edge}, edge, squares + (rows - inside) * square(edge), cutoff == 0};
}

double Criterion::screen(const Sizes& sizes, double floor, double bound) const {
  if (kind == Kind::consensus) return judge(sizes, floor).objective;
  const std::int64_t h = covered(sizes.count);
  return sizes.within(bound).first < h ? kInfinity : sizes.smallest(h);
}

Criterion::Hurdle Criterion::hurdle(std::int64_t rows, double bound) const {
  if (kind != Kind::consensus) return {coverage, bound};
  return {1 - bound / square(cutoff) / static_cast<double>(rows), cutoff};
}

}  // namespace gramian::robust
