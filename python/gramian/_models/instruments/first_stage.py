"""The first stage as a result, and what the instruments add to a summary."""

from dataclasses import replace
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.errors import listing
from gramian._base.text import json_safe, number
from gramian._base.types import PerTarget
from gramian._data import Labels, Schema
from gramian._display.report import Report
from gramian._display.summary import Description, Figure, as_repr
from gramian._models.fit_description import describe
from gramian._models.instruments.stages import Stages, solved_like
from gramian._models.instruments.validity import Validity, for_targets
from gramian._models.statistics import Statistics

_WEAK_BELOW = 10  # Staiger and Stock's (1997) rule of thumb.


class _AsInFormulas(Schema):
    def parameter_names(self, intercept: bool) -> tuple[str, ...]:
        return ("Intercept",) * intercept + self.term_names


class FirstStage(Statistics):
    """The endogenous terms, as targets, on the other terms and the instruments.

    It has the fit's covariance, and its F tests the instruments alone.
    """

    __slots__ = ("_of", "_strength")

    def __init__(self, second: _core.Solution, stages: Stages) -> None:
        terms, targets = (*stages.names(0), *stages.names(2)), tuple(stages.names(1))
        x, y = Labels(len(terms), False, terms), Labels(len(targets), len(targets) == 1, targets)
        if sandwich := stages.sandwich:
            parts = ("errors", "middles", "correlations")
            own = {name: sandwich.arrays[name][: y.width] for name in parts}
            sandwich = replace(sandwich, arrays=sandwich.arrays | own)
        solution = solved_like(second, stages.algebra.first_stage())
        kind = Schema if stages.schema.parameter_names(True)[0] == "const" else _AsInFormulas
        super().__init__(solution, kind(x, y, stages.schema.time_unit, True), sandwich)
        self._of = second, stages
        self._strength = for_targets(Validity(second, stages).strength(), y.flat)

    @property
    def fvalue(self) -> PerTarget:
        """The F of the instruments. For several targets, Sanderson and Windmeijer's."""
        return self._per_target(np.copy(self._strength.statistic))

    @property
    def f_pvalue(self) -> PerTarget:
        """The p-value of `fvalue`."""
        return self._per_target(np.copy(self._strength.pvalue))

    def predict(self, *data: Any, **options: Any) -> Any:
        raise TypeError("a first stage takes no rows: fit its own formula for that")

    residuals = score = compact = predict

    def summary(self, *, alpha: float = 0.05) -> Report:
        """The regression table."""
        about = describe(self, self._least_squares, "F tests the instruments alone.")
        return self._summary(replace(about, title="First stage"), alpha)

    def __repr__(self) -> str:
        targets = zip(self._estimate.equations(), np.atleast_1d(self.fvalue), strict=True)
        return as_repr("First stage", [f"{line}  (F = {value:.6g})" for line, value in targets])

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._of[0], self._of[1].state())


def _restored(second: _core.Solution, state: Any) -> FirstStage:
    return FirstStage(second, Stages.restore(state))


def with_instruments(about: Description, second: _core.Solution, stages: Stages) -> Description:
    validity = Validity(second, stages)
    strength, spare = validity.strength(), validity.overidentification()
    terms = dict(zip(stages.names(1), strength.statistic, strict=True))
    tests: list[Figure] = [(f"First-stage F, {x}", number(f, 6, 12)) for x, f in terms.items()]
    for test in (validity.wu_hausman(), spare)[: 2 if spare.df_num else 1]:
        tests += [(test.name, test.statistic), (f"Prob ({test.name})", test.pvalue)]
    notes = [f"Endogenous: {listing(terms)}. Instruments: {listing(stages.names(2))}."]
    if len(terms) > 1:
        notes.append("Each first-stage F is Sanderson and Windmeijer's conditional one.")
    if weak := [name for name, value in terms.items() if value < _WEAK_BELOW]:
        notes.append(f"The instruments are weak for {listing(weak)}: F is below {_WEAK_BELOW}.")
    if stages.sandwich:
        notes.append("The Wu-Hausman test assumes equal, independent errors.")
    right = [x for x in about.right if x[0] not in ("Log-likelihood", "AIC", "BIC")]
    title = about.title.replace("Least squares", "Two-stage least squares")
    tests += about.tests
    return replace(about, title=title, right=right, tests=tests, notes=[*notes, *about.notes])


def as_figures(second: _core.Solution, stages: Stages) -> dict[str, Any]:
    """For JSON."""
    validity, flat = Validity(second, stages), stages.schema.y.flat
    tests = {
        "first_stage": for_targets(validity.strength(), len(stages.places[1]) == 1),
        "wu_hausman": for_targets(validity.wu_hausman(), flat),
        "overidentification": for_targets(validity.overidentification(), flat),
    }
    figures: dict[str, Any] = {"endog": stages.names(1), "instruments": stages.names(2)}
    for key, test in tests.items():
        safe = test._replace(statistic=json_safe(test.statistic), pvalue=json_safe(test.pvalue))
        figures[key] = safe._asdict()
    return figures
