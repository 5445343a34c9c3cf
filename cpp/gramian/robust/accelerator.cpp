#include "gramian/robust/accelerator.hpp"

#include <numeric>

namespace gramian::robust {
namespace {

constexpr std::size_t kDepth = 5;
constexpr double kLongestStride = 16;  // In steps.

}  // namespace

double Accelerator::Record::dot(const Record& other) const {
  return std::inner_product(move.begin(), move.end(), other.move.begin(), 0.0);
}

void Accelerator::Record::add(double factor, const Record& other) {
  for (std::size_t i = 0; i < end.size(); ++i) {
    end[i] += factor * other.end[i];
    move[i] += factor * other.move[i];
  }
}

void Accelerator::forget() {
  history_.clear();
  stride_ = 1;
}

// The differences between the earlier steps and this one, after Gram and Schmidt.
std::vector<Accelerator::Record> Accelerator::orthogonal_changes(const Record& step) const {
  std::vector<Record> basis;
  for (Record change : history_) {
    change.add(-1, step);
    const double before = change.dot(change);
    for (const Record& other : basis) change.remove(other);
    if (change.dot(change) > 1e-8 * before) basis.push_back(std::move(change));
  }
  return basis;
}

bool Accelerator::leap(const Hyperplane& from, Hyperplane& to, double room) {
  const int count = to.rows() * to.columns();
  const auto move_to = [&](const double* end) {
    Record record{{end, end + count}, std::vector<double>(count)};
    for (int i = 0; i < count; ++i)
      record.move[i] = (end[i] - from[0][i]) * unit_[i % to.columns()];
    return record;
  };
  const Record step = move_to(to[0]);
  const std::vector<Record> changes = orthogonal_changes(step);
  Record best = step;
  for (const Record& change : changes) best.remove(change);
  history_.push_front(step);
  if (history_.size() > kDepth) history_.pop_back();

  const auto go = [&](const Record& goal, double part) {
    for (int i = 0; i < count; ++i) to[0][i] = from[0][i] + part * (goal.end[i] - from[0][i]);
  };
  const Record jump = move_to(best.end.data());
  if (jump.dot(step) < 0) {
    // Near a saddle the steps grow, and the best combination lies behind. Lengthen them instead.
    stride_ = std::min(2 * stride_, kLongestStride);
    go(step, std::min(stride_, room));
  } else {
    stride_ = 1;
    go(jump, std::min(1.0, room * std::sqrt(step.dot(step) / jump.dot(jump))));
  }
  return !changes.empty();
}

}  // namespace gramian::robust
