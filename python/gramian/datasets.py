"""Synthetic data for examples."""

import math

import numpy as np

from gramian._base.options import check_integer
from gramian._base.types import Floats

__all__ = ["make_line"]


def make_line(
    slope: float = 2.0,
    intercept: float = 1.0,
    size: int = 100,
    noise: float = 1.0,
    outliers: float = 0.0,
    seed: int | None = 0,
) -> tuple[Floats, Floats]:
    """Points (x, y) about a line, with x uniform from 0 to 10.

    Args:
        noise: The standard deviation of the normal noise in y.
        outliers: The fraction of the points that are moved far above the line. The other points
            are the same as without it.
        seed: The same seed gives the same points; None gives new ones.
    """
    size = check_integer("size", size, 0)
    if not 0 <= noise < math.inf:
        raise ValueError(f"noise must be finite and at least 0, not {noise!r}")
    if not 0 <= outliers <= 1:
        raise ValueError(f"outliers must be a fraction from 0 to 1, not {outliers!r}")
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, size)
    y = intercept + slope * x + rng.normal(0, noise, size)
    moved = rng.choice(size, round(outliers * size), replace=False)
    y[moved] += rng.uniform(1, 2, len(moved)) * 10 * (max(abs(slope), noise) or 1)
    return x, y
