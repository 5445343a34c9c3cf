#include "gramian/sgd/feed.hpp"

#include "gramian/base/transpose.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void gather_apart(Type type, const Strided* columns, int width, const std::int64_t* numbers,
                  int rows, double* __restrict out, std::ptrdiff_t stride) {
  const int ahead = 128 / width;
  visit_native(type, [&]<class T>(T) GRAMIAN_LAMBDA_INLINE {
    for (int i = -ahead; i < rows; ++i) {
      const std::int64_t later = numbers[i + ahead < rows ? i + ahead : rows - 1];
      for (int j = 0; j < width; ++j) {
        const auto [data, step, _] = columns[j];
        __builtin_prefetch(data + later * step, 0, 2);
        if (i >= 0) out[i * stride + j] = static_cast<double>(read<T>(data + numbers[i] * step));
      }
    }
  });
}

void gather_adjacent(Type type, Strided first, int width, const std::int64_t* numbers, int rows,
                     double* __restrict out, std::ptrdiff_t stride) {
  const int ahead = 1 + 512 / (width + kMaxLanes);
  visit_native(type, [&]<class T>(T) GRAMIAN_LAMBDA_INLINE {
    constexpr std::ptrdiff_t kSize = sizeof(T);
    // The last piece of a row overlaps the one before it.
    const auto in_pieces = [&](auto piece) GRAMIAN_LAMBDA_INLINE {
      for (int i = 0; i < rows; ++i) {
        const std::byte* const now = first.data + numbers[i] * first.stride;
        const std::byte* const later =
            first.data + numbers[i + ahead < rows ? i + ahead : i] * first.stride;
        const auto copy = [&](int j) GRAMIAN_LAMBDA_INLINE {
          prefetch<1>(later, (j + piece - 1) * kSize);
          for (int k = 0; k < piece; ++k) {
            out[i * stride + j + k] = static_cast<double>(read<T>(now + (j + k) * kSize));
          }
        };
        if (piece > 1) prefetch<1>(later, 0);
        for (int j = 0; piece == kLanes && j + piece < width; j += piece) copy(j);
        copy(piece == kLanes ? width - piece : 0);
      }
    };
    with_constant<kLanes>(width < kLanes ? width : kLanes, in_pieces);
  });
}

// Each step waits for the one before, so one is always kept pending: with a step of `factor` along
// `last` still to come, x . coef is decay * (x . the old coef) + factor * (x . last), and neither
// product waits for the factor.
double take_rows(sgd::DenseRun run, sgd::Rule rule, double intercept, double* coef) {
  const double* last = coef;  // Any finite numbers will do, with a factor of 0.
  double factor = 0, decay = 1;
  Batch first = load(coef);  // All there is of a narrow model, which a register serves sooner.
  for (int i = 0; i < run.rows; ++i) {
    const double weight = run.weights[i];
    if (weight == 0) continue;
    const double* const x = run.values + i * run.stride;
    Batch fitted = decay * load(x) * first, overlap = load(x) * load(last);
    first = xsimd::fma(Batch(factor), load(last), decay * first);
    for (int j = kLanes; j < run.width; j += kLanes) {
      const Batch old = decay * load(coef + j), along = load(last + j), value = load(x + j);
      fitted = xsimd::fma(value, old, fitted);
      overlap = xsimd::fma(value, along, overlap);
      store(coef + j, xsimd::fma(Batch(factor), along, old));
    }
    const double miss =
        ((run.y[i] - intercept) - factor * xsimd::reduce_add(overlap)) - xsimd::reduce_add(fitted);
    factor = rule.rate * weight * miss;
    intercept += rule.intercept_rate * weight * miss;
    last = x;
    decay = rule.decay;
  }
  store(coef, first);
  for (int j = 0; j < run.width; j += kLanes) {
    store(coef + j, xsimd::fma(Batch(factor), load(last + j), decay * load(coef + j)));
  }
  return intercept;
}

}  // namespace

const sgd::FeedKernels feed_kernels{gather_apart, gather_adjacent, take_rows};

}  // namespace gramian::GRAMIAN_TARGET
