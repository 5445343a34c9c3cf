#include "gramian/sgd/stream.hpp"

namespace gramian::sgd {
namespace {

class Update {
 public:
  Update(const Problem& problem, const Model& before)
      : problem_(problem),
        before_(before),
        eras_{before.seen.in(), problem.seen.in(), problem.centred()},
        terms_(problem.rows.terms),
        flat_loss_(problem.seen.information(terms_, problem.centred())) {}

  // Sets the iterate, and the coefficients but for a constant column's. `weight` is the chunk's.
  void descend(double weight, Model& model) const {
    const int shrunk = problem_.ridge > 0 ? terms_ : 0;
    const double ridge = problem_.settings.total_ridge(problem_.seen.rows);
    Shrinkage shrinkage{Vector(shrunk), Vector(shrunk)};
    Walk walk{Vector(terms_), static_cast<double>(before_.seen.rows),
              zeros(terms_, problem_.rows.column_threads)};
    model.coef = Vector(terms_);
    run(stream_kernels().start,
        Start{before_.coef.data(), before_.iterate.data(), model.coef.data(), walk.position.data(),
              shrunk ? shrinkage.ridge.data() : nullptr, shrinkage.anchor.data(), flat_loss_,
              ridge / weight, problem_.settings.ridge / ridge});
    problem_.take_out_constant(model.coef);
    problem_.take_out_constant(walk.position);
    walk = problem_.descend(std::move(walk), shrinkage, model.passes++);
    run(stream_kernels().average, walk.sum.data(), walk.mass, model.coef.data());
    model.iterate = std::move(walk.position);
    problem_.put_in_constant(model.iterate);
  }

  // Scales the coefficients back if they do worse than no slopes. Returns the chunk's sum of
  // squares.
  double check(Model& model) const {
    Verdict verdict = judge(model.coef);
    if (!(verdict.all.loss <= kMargin * flat_loss_)) {
      verdict = retreat(verdict.all, model.coef);
      model.iterate = model.coef;
      problem_.put_in_constant(model.iterate);
    }
    model.past = std::move(verdict.all);
    return verdict.chunk;
  }

 private:
  struct Verdict {
    double chunk;  // Its sum of squares.
    Slope all;
  };

  template <class Result, class... Parameters, class... Arguments>
  Result run(Result (*pass)(Parameters...), const Arguments&... arguments) const {
    return over_columns(terms_, problem_.rows.column_threads, pass, eras_, arguments...);
  }

  // Judges coefficients on all the rows seen. Those of the chunk are measured. For the earlier ones
  // there is their sum of squares and its gradient at the last answer.
  Verdict judge(const Vector& coef) const {
    Slope all = problem_.sums(coef);
    const double chunk = all.loss;
    if (before_.seen.rows == 0) return {chunk, std::move(all)};
    const double residual = problem_.centred() ? earlier_mean_residual(coef) : 0;
    const Memory memory{before_.coef.data(), before_.past.gradient.data(), coef.data(),
                        before_.seen.weight * residual};
    const auto [change] = run(stream_kernels().recall, memory, all.gradient.data()).of;
    all.loss += std::max(before_.past.loss + change, 0.0) + memory.pull * residual;
    return {chunk, std::move(all)};
  }

  // The earlier rows were taken about their own means.
  double earlier_mean_residual(const Vector& coef) const {
    const Summary &then = before_.seen, &now = problem_.seen;
    const double rest = before_.rest.coef_level;
    return rest / then.weight - rest / now.weight - (then.mean[terms_] - now.mean[terms_]).hi +
           run(stream_kernels().mean_residual, coef.data()).of[0];
  }

  // Scales `coef` to where the loss is least.
  Verdict retreat(const Slope& here, Vector& coef) const {
    Verdict flat = judge(zeros(terms_));
    const double fall = -dot(flat.all.gradient, coef);
    const double factor = fall / (fall + dot(here.gradient, coef));
    if (fall > 0 && factor > 0 && factor < 1) {
      for (double& value : coef) value *= factor;
      if (Verdict scaled = judge(coef); scaled.all.loss <= flat_loss_) return scaled;
    }
    std::ranges::fill(coef, 0);
    flat.all.loss = flat_loss_;
    return flat;
  }

  const Problem& problem_;
  const Model& before_;
  const Eras eras_;
  const int terms_;
  const double flat_loss_;  // That of no slopes.
};

}  // namespace

void update_automatic(Problem& problem, const Model& before, double weight, Outcome& out) {
  Model& model = out.model;
  const Update update(problem, before);
  problem.set_level(before.rest.iterate_level);
  update.descend(weight, model);
  problem.set_level(before.rest.coef_level);
  const double loss = update.check(model) / weight;
  out.losses.push_back(loss + problem.penalty(model.coef) + problem.ridge * before.rest.penalty);
  problem.publish(model);
}

}  // namespace gramian::sgd
