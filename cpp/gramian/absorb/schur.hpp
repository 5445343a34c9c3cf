// The equations of the effects that are left once the main one is eliminated.
#pragma once

#include "gramian/absorb/laplacian.hpp"
#include "gramian/absorb/level_basis.hpp"

namespace gramian {

// Its vectors have a row of kMaxLanes for each parameter of the other effects.
class SchurSystem {
 public:
  SchurSystem(const GroupedCells& cells, const std::vector<Effect>& effects,
              const std::vector<LevelBasis>& bases, int threads);

  std::size_t size() const { return inverse_norms_.size() * kMaxLanes; }
  const std::vector<double>& inverse_norms() const { return inverse_norms_; }

  // Makes the kMaxLanes entries of the tables from `entry` on the ones that are solved for.
  void choose_entries(int entry);
  void multiply(const Array<double>& in, Array<double>& out);
  // The sums that these parameters leave, with the main effects that suit them best.
  void find_residuals(const Array<double>& parameters, Array<double>& residuals);
  // Puts the last parameters that `find_residuals` was given, and those main effects, in the
  // tables.
  void store(const Array<double>& parameters) const;

  // By the diagonal, until `strengthen` has been called.
  void precondition(const Array<double>& in, Array<double>& out) const;
  // False if the preconditioner stays as it was.
  bool strengthen();

 private:
  void sweep(const Array<double>& in, Array<double>& out, double* main_effects);
  // Calls visit(its entries in the tables, its place in a vector) for each of the others'
  // parameters.
  template <class Visit>
  void for_each_parameter(Visit visit) const;

  const GroupedCells& cells_;
  const std::vector<Effect>& effects_;
  const LevelBasis& main_basis_;
  int threads_, entry_ = 0;
  std::vector<Component> main_, others_;
  std::vector<std::int64_t> firsts_;     // The first row of each of `others_`.
  std::vector<std::int64_t> constants_;  // That of each effect's constant.
  std::vector<double> inverse_norms_;
  std::vector<std::int32_t> bounds_;  // Of the parts of a sweep, as levels of the main effect.
  std::vector<Array<double>> part_sums_;
  Array<double> main_effects_;
  std::vector<std::optional<LaplacianFactor>> factors_;  // By effect; empty until strengthened.
};

}  // namespace gramian
