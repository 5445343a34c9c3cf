"""The keywords that penalise or constrain the coefficients."""

from typing import Any, NamedTuple

from gramian._base.options import check_flag, check_ridge


class Penalty(NamedTuple):
    """A fit minimises `ssr + ridge * |coef|₂² + lasso * |coef|₁`."""

    ridge: float = 0.0
    lasso: float = 0.0
    positive: bool = False
    standardize: bool = False

    @staticmethod
    def check(
        ridge: float, lasso: float = 0.0, positive: bool = False, standardize: bool = False
    ) -> "Penalty":
        return Penalty(
            check_ridge(ridge),
            check_ridge(lasso, "lasso"),
            check_flag("positive", positive),
            check_flag("standardize", standardize),
        )

    @staticmethod
    def of(solution: Any) -> "Penalty":
        return Penalty(solution.ridge, solution.lasso, solution.positive, solution.standardize)

    def but(self, **given: Any) -> "Penalty":
        """With those of these keywords that are not None."""
        changes = {name: value for name, value in given.items() if value is not None}
        return Penalty.check(**self._asdict() | changes)

    @property
    def selects(self) -> bool:
        """Whether some coefficients may be held at 0."""
        return self.lasso > 0 or self.positive

    @property
    def applies(self) -> bool:
        return self.ridge > 0 or self.lasso > 0 or self.positive

    @property
    def method(self) -> str:
        if self.lasso:
            return "Elastic net" if self.ridge else "Lasso"
        if self.ridge:
            return "Ridge regression"
        return "Non-negative least squares" if self.positive else "Least squares"

    def __str__(self) -> str:
        sizes = (("lasso", self.lasso), ("ridge", self.ridge))
        flags = (("positive", self.positive), ("standardized", self.standardize))
        words = [f"{name} {size:g}" for name, size in sizes if size]
        return ", ".join(words + [name for name, chosen in flags if chosen]) or "none"


NO_PENALTY = Penalty()
