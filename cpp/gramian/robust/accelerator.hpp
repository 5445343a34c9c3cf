// Reweighting converges linearly. Anderson's (1965) acceleration leaps to the combination of the
// last few results whose steps, combined likewise, come nearest to cancelling.
#pragma once

#include <deque>

#include "gramian/robust/coordinates.hpp"

namespace gramian::robust {

class Accelerator {
 public:
  explicit Accelerator(const Coordinates& coordinates) : unit_(coordinates.unit) {}

  void forget();
  // Records a step, and moves its end further, to at most `room` times its length. False if no
  // earlier step had a part in that.
  bool leap(const Hyperplane& from, Hyperplane& to, double room);

 private:
  // Where a step ends, and its move in the coordinates' units; or a combination of such.
  struct Record {
    std::vector<double> end, move;

    double dot(const Record& other) const;
    void add(double factor, const Record& other);
    void remove(const Record& other) { add(-dot(other) / other.dot(other), other); }
  };

  std::vector<Record> orthogonal_changes(const Record& step) const;

  const std::vector<double>& unit_;
  std::deque<Record> history_;
  double stride_ = 1;
};

}  // namespace gramian::robust
