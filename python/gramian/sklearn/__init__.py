"""Estimators for scikit-learn's pipelines and searches."""

from gramian._base.errors import require

require("sklearn", "sklearn")

from gramian.sklearn._exact import LinearRegression, Ridge  # noqa: E402
from gramian.sklearn._robust import RobustRegressor  # noqa: E402
from gramian.sklearn._sgd import SGDRegressor  # noqa: E402

__all__ = ["LinearRegression", "Ridge", "RobustRegressor", "SGDRegressor"]
