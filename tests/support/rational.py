"""Exact sums of products of NumPy columns, at the speed of a matrix product.

Each value is cut into 16-bit digits. A product of two digits has 32 bits, so a float64 sum of up
to 2^21 of them has no rounding in any order, and BLAS may form it (Ozaki, Ogita, Oishi and Rump,
"Error-free transformations of matrix multiplication", 2012).
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

BITS = 16
MASK = (1 << BITS) - 1
BLOCK_ROWS = 1 << 15

_CLOCK = {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1}
_SUBSECOND = {"ms": 3, "us": 6, "ns": 9, "ps": 12, "fs": 15, "as": 18}
SECONDS = _CLOCK | {code: Fraction(1, 10**places) for code, places in _SUBSECOND.items()}


@dataclass(frozen=True)
class Column:
    """Row i holds sign[i] · unit · Σₖ digits[k, i] · 2^(16k)."""

    sign: np.ndarray
    digits: np.ndarray
    unit: Fraction

    def __mul__(self, other):
        rows = len(self.sign)
        digits = np.zeros((len(self.digits) + len(other.digits), rows), np.int64)
        for place, digit in enumerate(other.digits):
            digits[place : place + len(self.digits)] += self.digits * digit
        for place in range(len(digits) - 1):
            digits[place + 1] += digits[place] >> BITS
        return Column(self.sign * other.sign, digits & MASK, self.unit * other.unit)


def column(values):
    """The exact value of a 1-D array of any real dtype; times count seconds."""
    values = np.asarray(values)
    if values.dtype.kind in "mM":
        code, step = np.datetime_data(values.dtype)
        return _from_integers(values.astype(np.int64), Fraction(step * SECONDS[code]))
    if values.dtype.kind == "f":
        return _from_floats(values.astype(np.promote_types(values.dtype, np.float64)))
    return _from_integers(values, Fraction(1))


def _from_integers(values, unit):
    negative = values < 0
    bits = values.astype(np.uint64)
    size = np.where(negative, -bits, bits)
    places = range(0, max(int(size.max()).bit_length(), 1), BITS)
    digits = np.array([(size >> place) & MASK for place in places], np.int64)
    return Column(np.where(negative, -1, 1), digits, unit)


def _from_floats(values):
    if not np.isfinite(values).all():
        raise ValueError("only finite numbers have an exact value")
    rest = np.abs(values)
    exponent = int(np.frexp(rest.max())[1])
    digits = []
    while not digits or rest.any():
        exponent -= BITS
        digits.append(np.floor(np.ldexp(rest, -exponent)))
        rest -= np.ldexp(digits[-1], exponent)
    sign = np.where(values < 0, -1, 1)
    return Column(sign, np.array(digits[::-1], np.int64), Fraction(2) ** exponent)


def cross_products(left, right):
    """The matrix of Σᵢ a[i]·b[i] for each column a of `left` and b of `right`, as Fractions."""
    total = 0
    for start in range(0, len(left[0].sign), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        a = _signed_digits(left, rows)
        b = a if right is left else _signed_digits(right, rows)
        total = total + (a @ b.T).astype(np.int64)
    integers = _join_digits(_join_digits(total.astype(object), left).T, right).T
    return integers * np.outer([a.unit for a in left], [b.unit for b in right])


def _signed_digits(columns, rows):
    return np.concatenate([c.digits[:, rows] * c.sign[rows] for c in columns], dtype=np.float64)


def _join_digits(matrix, columns):
    """Turn a row for each digit into a row for each column."""
    groups = np.split(matrix, np.cumsum([len(c.digits) for c in columns])[:-1])
    return np.array([sum(row << (BITS * k) for k, row in enumerate(group)) for group in groups])
