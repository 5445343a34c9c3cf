"""Panels with fixed effects, and their fits by explicit dummies."""

from fractions import Fraction

import numpy as np
import pandas as pd


def panel(rng, rows=600, firms=40, years=6, regions=3):
    """Its terms are correlated with the effects. Regions hold whole firms."""
    firm, year = rng.integers(firms, size=rows), rng.integers(years, size=rows)
    by_firm, by_year = rng.normal(size=firms), rng.normal(size=years)
    a = rng.normal(size=rows) + by_firm[firm]
    b = rng.normal(size=rows) + by_year[year] + 0.5 * a
    noise = rng.normal(size=rows) * (1 + abs(a))
    return pd.DataFrame(
        {
            "y": 2 * a - b + 3 * by_firm[firm] + by_year[year] + noise,
            "z": a + rng.normal(size=rows),
            "a": a,
            "b": b,
            "t": rng.uniform(0, 10, rows),
            "w": rng.integers(1, 4, rows).astype(float),
            "firm": firm,
            "year": 2000 + year,
            "shop": rng.integers(9, size=rows),
            "region": firm % regions,
            "kind": rng.choice(["low", "mid", "top"], rows),
        }
    )


def dummies(data, effects):
    """A column for each level of effects such as ["firm^year", "shop[t]"]."""
    blocks = []
    for effect in effects:
        keys, _, slopes = effect.rstrip("]").partition("[")
        codes = data.groupby(keys.split("^")).ngroup().to_numpy()
        ones = np.eye(codes.max() + 1)[codes]
        blocks += [ones, *(ones * data[[s]].to_numpy() for s in slopes.split(",") if s)]
    return np.hstack(blocks)


def without_singletons(data, effects):
    while True:
        keys = [effect.partition("[")[0].split("^") for effect in effects]
        lone = np.any([~data.duplicated(columns, keep=False) for columns in keys], axis=0)
        if not lone.any():
            return data
        data = data[~lone]


def exact_fit(columns, y, weights):
    """Coefficients, residuals and rank in rational arithmetic. A dependent column gets 0."""
    rational = np.vectorize(Fraction, otypes=[object])
    design, weights = rational(np.c_[columns, y]), rational(weights)
    count, pivots = columns.shape[1], []
    gram = np.zeros((count, count + 1), object)
    for row, weight in zip(design, weights, strict=True):
        used = np.flatnonzero(row)
        gram[np.ix_(used[used < count], used)] += np.outer(
            weight * row[used[used < count]], row[used]
        )
    for j in range(count):
        if gram[j, j] != 0:
            pivots.append(j)
            gram[j] /= Fraction(gram[j, j])
            for i in np.flatnonzero(gram[:, j]):
                if i != j:
                    gram[i] -= gram[i, j] * gram[j]
    coefficients = np.array([gram[j, -1] if j in pivots else 0 for j in range(count)], object)
    residuals = design[:, -1] - design[:, :-1] @ coefficients
    return coefficients.astype(float), residuals.astype(float), len(pivots)


def assert_same_fit(found, expected, tolerance=1e-9):
    for name in ("nobs", "n_dropped", "n_singletons", "df_absorbed", "df_resid", "names"):
        assert getattr(found, name) == getattr(expected, name), name
    for name in ("params", "bse", "rsquared", "rsquared_within", "llf"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), tolerance)
    for name, values in expected.effects.items():
        assert found.effects[name].index.tolist() == values.index.tolist()
        size = np.nanmax(np.abs(values))
        np.testing.assert_allclose(found.effects[name], values, 0, tolerance * size)
