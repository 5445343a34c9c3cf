"""Which new rows a fit with effects can speak for.

A combination of terms that the effects absorb equals, in every row that was fitted, the sum of its
own effects. Where it does not, as in an empty cell or for a person with other schooling, the
prediction would depend on which of the least-squares answers was chosen.
"""

import numpy as np

from gramian._base.types import Floats
from gramian._inference.least_squares_covariance import LeastSquaresCovariance
from gramian._models.absorbed.moments import noise_of
from gramian._models.absorbed.projection import Design

_SLACK = 1e-6  # Of a term's spread. It covers the iteration's error at a new pair of levels.


def sum_of_dependences(
    within: LeastSquaresCovariance, design: Design, centre: Floats
) -> Floats | None:
    """Coefficients of the terms that give, less the effects, at most 1 just in those rows."""
    solution = within.solution
    if solution.penalised or not solution.collinear:
        return None
    factored = within.factored()
    assert factored.dependences is not None
    assert factored.sizes is not None
    dependences = factored.dependences / factored.sizes
    weight = design.weights[0].sum()
    # One row may hold all of a column's noise.
    leeway = 4 * noise_of(design) * np.sqrt(solution.moments.rows / weight)
    leeway += _SLACK * np.sqrt(design.squares / weight) + 1e-12 * (abs(centre) + abs(design.means))
    limits = np.einsum("kj,j->k", abs(dependences), leeway[: len(factored.sizes)])
    # Random shares keep the breaches of several from cancelling.
    shares = np.random.default_rng(0).uniform(0.5, 1, len(limits)) / len(limits)
    return np.asarray(np.einsum("k,kj->j", shares / np.maximum(limits, 1e-100), dependences))
