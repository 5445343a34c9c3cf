"""Dense algebra on matrices as wide as a model.

At thousands of columns one LAPACK call would hold off Ctrl-C for many seconds, and at a hundred
a BLAS starts threads that compete with the core's.
"""

import math

import numpy as np

from gramian._core.inference import inverse_form, times_transpose
from gramian._types import Floats

_NARROW = 64  # Up to this width LAPACK is the quicker, and starts no thread.
_SINGULAR = 1e-12  # A pivot below this fraction of the trace is rounding.
_BALANCED = 1e-2


def congruent(rows: Floats, middles: Floats, threads: int) -> Floats:
    """`rows @ middle @ rows.T` for each of some symmetric matrices."""
    halves = (times_transpose(rows, middle, threads) for middle in middles)
    return np.array([times_transpose(half, rows, threads) for half in halves])


def is_balanced(matrix: Floats) -> bool:
    """Whether a symmetric matrix is positive definite, and of like size in every direction."""
    sizes = matrix.diagonal()
    alike = sizes.min() > _BALANCED * sizes.max()
    return bool(alike) and not math.isnan(inverse_form(matrix, np.zeros(len(sizes)), _BALANCED))


def inverse_form_across(unit: Floats, matrix: Floats, vector: Floats, rank: int) -> float:
    """v' M^+ v, with both projected across `unit` (or zeros); NaN if M is below `rank` there."""
    diagonal = matrix.diagonal()
    trace = float(diagonal.sum())
    if np.count_nonzero(diagonal > _SINGULAR * trace) < rank:
        return math.nan
    vector = vector - unit * np.einsum("j,j", unit, vector)
    others = matrix - np.multiply.outer(np.einsum("ij,j", matrix, unit), unit)
    others -= np.multiply.outer(unit, np.einsum("ij,i", others, unit))
    # Nothing is left along the unit vector, so a pivot put there changes no result.
    whole = others + np.multiply.outer(unit * (trace / len(unit)), unit)
    sizes = whole.diagonal()[whole.diagonal() != 0]
    plain = len(sizes) == rank + unit.any() and sizes.min() > 1e6 * _SINGULAR * trace
    if plain and not math.isnan(value := inverse_form(whole, vector, 1e-5)):
        return value
    root, pivots = pivoted_root(others, vector)
    return float(np.sum(root[:rank, -1] ** 2)) if pivots[rank - 1] > _SINGULAR * trace else math.nan


def pivoted_root(matrix: Floats, beside: Floats) -> tuple[Floats, Floats]:
    """Cholesky's B with B'B = `matrix`, as far as that is positive, and the pivots as they fell.

    A vector v `beside` the matrix adds a last column z to B, with B'z = v if v is in the range.
    """
    size = len(matrix)
    given = np.column_stack([matrix, beside])
    root, pivots, left = np.zeros_like(given), np.zeros(size), matrix.diagonal().copy()
    noise = size * np.finfo(float).eps * left
    for k in range(size):
        left[~(left > noise)] = 0
        if (pivot := left[j := int(left.argmax())]) == 0:
            break
        root[k] = (given[j] - np.einsum("k,kj->j", root[:k, j], root[:k])) / math.sqrt(pivot)
        pivots[k] = pivot
        left -= root[k, :size] ** 2
        left[j] = 0
    return root, pivots


def largest_singular_value(matrix: Floats) -> float:
    if min(matrix.shape) <= _NARROW:
        return float(np.linalg.norm(matrix, 2))
    from scipy.linalg import eigh_tridiagonal

    # Lanczos on M'M with full reorthogonalisation. A Ritz value is within its residual of an
    # eigenvalue, and the residual is the next norm times the last entry of its vector.
    scale, size = float(np.abs(matrix).max()), matrix.shape[1]
    rest = np.random.default_rng(0).standard_normal(size)
    basis, diagonal = np.empty((size, size)), np.empty(size)
    norms = [math.sqrt(np.einsum("j,j", rest, rest))]
    for k in range(size):
        basis[k] = rest / norms[k]
        rest = np.einsum("ij,i->j", matrix, np.einsum("ij,j->i", matrix, basis[k]) / scale) / scale
        diagonal[k] = np.einsum("j,j", rest, basis[k])
        for _ in range(2):
            rest -= np.einsum("kj,k->j", basis[: k + 1], np.einsum("kj,j->k", basis[: k + 1], rest))
        norms.append(math.sqrt(np.einsum("j,j", rest, rest)))
        values, vectors = eigh_tridiagonal(diagonal[: k + 1], norms[1:-1], False, "i", (k, k))
        if norms[-1] * abs(vectors[-1, 0]) <= 1e-10 * values[0]:
            break
    return scale * math.sqrt(values[0])
