"""The lasso and the elastic net, with scikit-learn's meaning of `alpha`."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.metadata_routing import UNUSED

from gramian._base.options import check_integer
from gramian._base.penalty import Penalty
from gramian._base.types import Floats, Missing
from gramian._core.penalties import zeroing_lasso
from gramian._data import Roles
from gramian._models.penalties.path import Mixture
from gramian._models.posing import pose
from gramian._models.problem import Summed
from gramian.sklearn._base import check_penalty
from gramian.sklearn._penalised import PenalisedRegressor
from gramian.sklearn._splits import Splits


class _Sparse(PenalisedRegressor):
    """It minimises `ssr / (2 * W) + alpha * (l1_ratio * |coef|₁ + (1 - l1_ratio) / 2 * |coef|₂²)`,
    where W is the sum of the weights.
    """

    l1_ratio: Any
    positive: bool

    def _penalty(self, alpha: float, l1_ratio: float, weight: float = 1.0) -> Penalty:
        l1_ratio, positive, _ = Mixture.check(l1_ratio, self.positive, False)
        size = weight * check_penalty(alpha)
        return Penalty.check(size * (1 - l1_ratio), 2 * size * l1_ratio, positive)

    def _solved(self, summed: Summed, alpha: float, l1_ratio: float, X: Any) -> dict[str, Any]:
        result = self._solve(summed, self._penalty(alpha, l1_ratio, summed.moments.weight), X)
        targets = summed.moments.targets
        if targets == 1:
            return {"result_": result, "n_iter_": 1, "dual_gap_": 0.0}
        return {"result_": result, "n_iter_": [1] * targets, "dual_gap_": np.zeros(targets)}


class ElasticNet(MultiOutputMixin, _Sparse):  # type: ignore[misc]
    """scikit-learn's ElasticNet, solved exactly, with the whole `gramian.Fit` as `result_`.

    The parameters that steer its iteration have no effect. `n_jobs` and `missing` are
    LinearRegression's.
    """

    __module__ = "gramian.sklearn"

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
        missing: Missing = "raise",
        keep_sums: bool | None = None,
    ) -> None:
        self._keep(locals())

    alpha: float
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit y on the columns of X. Input is checked as it is read, whatever `check_input` is."""
        return super().fit(X, y, sample_weight)

    def _learn(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        self._penalty(self.alpha, self.l1_ratio)
        summed = pose(Roles(X, y, weights), None, self._reading()).summed(None)
        return self._solved(summed, self.alpha, self.l1_ratio, X)

    @property
    def sparse_coef_(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """ElasticNet with an `l1_ratio` of 1."""

    __module__ = "gramian.sklearn"
    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
        missing: Missing = "raise",
        keep_sums: bool | None = None,
    ) -> None:
        self._keep(locals())


class _Validated(_Sparse):
    alphas: Any
    cv: Any
    eps: float

    def _learn(self, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        ratios, reading = np.atleast_1d(self.l1_ratio).tolist(), self._reading()
        splits = Splits.read(self.cv, Roles(X, y, weights), reading)
        self._check_rows(splits.whole)
        grids = np.array([self._grid(splits.whole, ratio) for ratio in ratios])
        test_weights = np.array([test.weight for test in splits.tests])
        errors = []
        for ratio, grid in zip(ratios, grids.tolist(), strict=True):
            penalties = [self._penalty(alpha, ratio) for alpha in grid]
            errors.append(splits.squared_errors(penalties, True, reading.threads)[..., 0].T)
        losses = np.array(errors) / test_weights
        row, column = np.unravel_index(np.argmin(losses.mean(axis=2)), grids.shape)
        one_grid = len(ratios) == 1 or not isinstance(self.alphas, Integral)
        found = {"alpha_": grids[row, column], "alphas_": grids[0] if one_grid else grids}
        if "l1_ratio" in vars(self):
            found["l1_ratio_"] = ratios[row]
        found["mse_path_"] = np.squeeze(losses)
        return found | self._solved(splits.whole, grids[row, column], ratios[row], X)

    def _grid(self, summed: Summed, l1_ratio: float) -> Floats:
        mixture = Mixture.check(l1_ratio, self.positive, False)
        if not isinstance(self.alphas, Integral):
            if np.ndim(self.alphas) != 1 or not len(self.alphas):
                raise ValueError(f"alphas must be a count or a list, not {self.alphas!r}")
            return np.sort([check_penalty(alpha) for alpha in self.alphas])[::-1]
        count = check_integer("alphas", self.alphas, 1)
        if l1_ratio == 0 or not self.eps > 0:
            raise ValueError("a grid of alphas needs l1_ratio and eps above 0: or else list them")
        top = zeroing_lasso(summed.moments, summed.intercept, mixture.positive, False)
        top /= 2 * summed.moments.weight * l1_ratio
        return np.geomspace(top, top * self.eps, count) if top else np.full(count, 1e-15)


class ElasticNetCV(_Validated):
    """ElasticNet at the `alpha` and `l1_ratio` of least held-out error, from one pass."""

    __module__ = "gramian.sklearn"

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        missing: Missing = "raise",
        keep_sums: bool | None = None,
    ) -> None:
        self._keep(locals())


class LassoCV(_Validated):
    """Lasso at the `alpha` of least held-out error, from one pass."""

    __module__ = "gramian.sklearn"
    l1_ratio = 1.0

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        missing: Missing = "raise",
        keep_sums: bool | None = None,
    ) -> None:
        self._keep(locals())
