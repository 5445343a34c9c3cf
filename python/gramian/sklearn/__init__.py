"""Estimators for scikit-learn's pipelines and searches."""

from gramian._base.errors import require

require("sklearn", "sklearn")

from gramian.sklearn._exact import LinearRegression, Ridge  # noqa: E402
from gramian.sklearn._lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV  # noqa: E402
from gramian.sklearn._ridge_cv import RidgeCV  # noqa: E402
from gramian.sklearn._robust import RobustRegressor  # noqa: E402
from gramian.sklearn._sgd import SGDRegressor  # noqa: E402

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "RobustRegressor",
    "SGDRegressor",
]
