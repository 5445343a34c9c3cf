"""The result of a least-squares fit with absorbed effects."""

import math
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from gramian._base.errors import listing
from gramian._base.text import count, json_safe
from gramian._base.types import PerTarget
from gramian._display.summary import Description, as_repr
from gramian._formulas.effect_terms import EffectTerm
from gramian._inference.diagnostics import Diagnostics
from gramian._models.absorbed.dependences import sum_of_dependences
from gramian._models.absorbed.effects import Effects
from gramian._models.absorbed.estimate import AbsorbedEstimate
from gramian._models.absorbed.model import CompactAbsorbedFit, WithEffects
from gramian._models.absorbed.projection import Design, Projection
from gramian._models.fit import Fit
from gramian._models.fit_description import absorbed_terms
from gramian._models.result import ratio
from gramian._storage.state import State


class AbsorbedFit(WithEffects, Fit):
    """A `Fit` with fixed effects, which take the place of the intercept.

    `params`, `rank`, `fvalue` and the figures of the columns, such as `corr` and `vif`, are those
    of the terms with the effects taken out. After arrays, methods take the rows' keys as `absorb=`.
    """

    __slots__ = ("_effects",)
    __module__ = "gramian"
    _KIND = "absorbed fit"

    _effects: Effects

    @staticmethod
    def of(
        within: Fit,
        terms: tuple[EffectTerm, ...],
        projection: Projection,
        design: Design,
        nested: tuple[int, ...],
    ) -> "AbsorbedFit":
        """`within` is the fit of the columns less the effects."""
        dependence = sum_of_dependences(within._least_squares, design, projection.centre)
        effects = Effects.of(terms, projection, design, nested, within._estimate.params, dependence)
        fit = AbsorbedFit.__new__(AbsorbedFit)
        for name in (x for base in Fit.__mro__ for x in vars(base).get("__slots__", ())):
            setattr(fit, name, getattr(within, name))
        fit._add(effects)
        return fit

    def _add(self, effects: Effects) -> None:
        self._effects = effects
        self._estimate = AbsorbedEstimate.of(
            self._estimate, effects, absorbed_terms(self._solution)
        )

    def _state(self) -> State:
        return super()._state() | {"effects": self._effects.state()}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._add(Effects.from_state(state["effects"]))

    # The effects

    @property
    def df_absorbed(self) -> int:
        """The independent parameters among the effects, the constant included."""
        return self._solution.absorbed

    @property
    def n_singletons(self) -> int:
        """The rows left out for being alone in a level. `n_dropped` does not count them."""
        return self._effects.singletons

    # Figures that the effects change

    @property
    def centered(self) -> bool:
        """True: the effects hold a constant."""
        return True

    @property
    def centered_tss(self) -> PerTarget:
        """The weighted sum of squares of y about its mean."""
        return self._per_target(self._estimate.by_target(self._effects.squares.copy()))

    @property
    def rsquared(self) -> PerTarget:
        """The fraction of y's sum of squares that the terms and the effects explain."""
        total = self.centered_tss
        return self._per_target(np.where(total > 0, 1 - ratio(self.ssr, total), np.nan))

    @property
    def rsquared_adj(self) -> PerTarget:
        """R², adjusted for the degrees of freedom, those of the effects included."""
        freedom = self.df_resid if self.df_resid > 0 else math.nan
        return 1 - (1 - self.rsquared) * (self.nobs - 1) / freedom

    @property
    def rsquared_within(self) -> PerTarget:
        """The fraction that the terms explain of what the effects alone leave."""
        return super().rsquared

    @property
    def aic(self) -> PerTarget:
        """Akaike's information criterion."""
        return super().aic + 2 * self.df_absorbed

    @property
    def bic(self) -> PerTarget:
        """The Bayesian information criterion."""
        return super().bic + math.log(self.nobs) * self.df_absorbed

    # Rows

    def compact(self) -> CompactAbsorbedFit:
        """What `predict` needs, and no more: the coefficients and the effects."""
        return CompactAbsorbedFit(self._estimate)

    def predict_interval(self, *args: Any, **keywords: Any) -> NoReturn:
        """Not offered: absorbed effects have no standard errors."""
        _refuse("predict_interval needs the errors of the effects")

    def diagnostics(self, *args: Any, **keywords: Any) -> NoReturn:
        """Not offered: look at `residuals`."""
        _refuse("the residual tests and influence need a column for each parameter")

    def plot(self, *args: Any, **keywords: Any) -> NoReturn:
        """Not offered: draw `predict` and `residuals`."""
        _refuse("this plot needs a column for each parameter")

    plot_residuals = plot

    # Text

    def to_dict(self, alpha: float = 0.05) -> dict[str, Any]:
        """As `Fit.to_dict`, with the number of levels of each effect."""
        figures = ("rsquared_within", "df_absorbed", "n_singletons")
        levels = {effect.term.name: effect.count for effect in self._effects.each}
        own = {name: json_safe(getattr(self, name)) for name in figures}
        return super().to_dict(alpha) | own | {"effects": levels}

    def _describe(self, tests: Diagnostics | str) -> Description:
        plain = super()._describe("")
        left = [*plain.left[:2], ("Singletons dropped", count(self.n_singletons))]
        left += [*plain.left[2:4], ("Df absorbed", count(self.df_absorbed)), *plain.left[4:]]
        right = [*plain.right[:2], ("Within R-squared", self.rsquared_within), *plain.right[2:]]
        notes = [*self._effect_lines(), *filter(None, plain.notes)]
        return replace(plain, left=left, right=right, notes=notes)

    def _effect_lines(self) -> list[str]:
        effects, lines = self._effects, []
        for e, effect in enumerate(effects.each):
            line = f"Absorbed {effect.term.name}: {effect.count:,} level{'s' * (effect.count != 1)}"
            if effect.term.slopes:
                line += f", each with a slope on {listing(effect.term.slopes)}"
            for sets in (sets for sets in effects.sets if sets.second == e):
                line += (
                    f", in {sets.number:,} unconnected sets with {effects.terms[sets.first].name}"
                )
            if e in effects.nested:
                line += ", nested in the clusters and so not counted in their correction"
            lines.append(f"{line}.")
        return lines

    def __repr__(self) -> str:
        targets = zip(self._estimate.equations(), np.ravel(self.rsquared_within), strict=True)
        lines = [f"{equation}  (within R² = {value:.6g})" for equation, value in targets]
        return as_repr(f"Fit of {self._counts()}", lines)


def _refuse(reason: str) -> NoReturn:
    raise TypeError(
        f"{reason}, which a fit with absorbed effects does not have. Use its residuals and "
        "predictions, or write a small effect as a term, as in + C(year)"
    )
