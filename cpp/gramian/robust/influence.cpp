#include "gramian/robust/influence.hpp"

namespace gramian::robust {
namespace {

Influence of_row(double size, Loss loss) {
  const double u = size > 0 ? size / loss.cutoff : 0, v = std::min(u, 1.0);
  const double inside = size <= loss.cutoff;
  if (loss.shape == Loss::Shape::hard) return {0, inside, inside * v * v, inside, inside};
  if (loss.shape == Loss::Shape::huber) {
    return {v * (u - v / 2), 1 / std::max(u, 1.0), v * v, inside, inside};
  }
  const double rest = 1 - v * v, weight = rest * rest, slope = rest * (1 - 5 * v * v);
  return {(1 - weight * rest) / 6, weight, square(v * weight), slope, slope * slope};
}

void add(Influence& total, const Influence& part) {
  total.loss += part.loss;
  total.weight += part.weight;
  total.squares += part.squares;
  total.slope += part.slope;
  total.slope_squares += part.slope_squares;
}

}  // namespace

Influence sum_influence(const Sizes& sizes, Loss loss) {
  Influence total;
  sizes.reduce(
      [&](std::int64_t begin, std::int64_t length) {
        Influence part;
        for (const double size : sizes.values.subspan(begin, length)) {
          if (!std::isnan(size)) add(part, of_row(size, loss));
        }
        return part;
      },
      [&](const Influence& part) { add(total, part); });
  return total;
}

void mark_rows(const Sizes& sizes, double threshold, Flags flags) {
  sizes.reduce(
      [&](std::int64_t begin, std::int64_t length) {
        const std::int64_t count =
            std::min<std::int64_t>(length, std::ssize(flags.inliers) - begin);
        loss_kernels().mark(&sizes.values[begin], count, threshold, &flags.inliers[begin],
                            &flags.outliers[begin]);
        return true;
      },
      [](bool) {});
}

}  // namespace gramian::robust
