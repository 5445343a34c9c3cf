"""Absorbed effects with clustered errors, from a pandas frame, against fereg."""

import numpy as np
import pandas as pd
import pytest

import gramian as gm
import peers
from harness import sizes

fereg = peers.optional("fereg")


def one_effect(rng, rows):
    return [rng.integers(rows // 10, size=rows)]


def panel(rng, rows):
    present = np.flatnonzero(rng.random(rows) < 0.9)
    return [present // 20, present % 20]


def random_effects(rng, rows):
    return [rng.integers(levels, size=rows) for levels in (rows // 50, rows // 500, 100)]


def movers(rng, rows):
    """Each year 5% of the workers move, nine in ten of them to a nearby firm."""
    shape, firms = (rows // 10, 10), rows // 200
    steps = np.where(
        rng.random(shape) < 0.9, rng.integers(-20, 21, shape), rng.integers(firms, size=shape)
    )
    steps *= rng.random(shape) < 0.05
    steps[:, 0] = rng.integers(firms, size=len(steps))
    row = np.arange(rows)
    return [row // 10, np.cumsum(steps, axis=1).ravel() % firms, row % 10]


def chain(rng, rows):
    row = np.arange(rows)
    return [row // 10, row % (rows // 230), row % 10]


def table_of(design, rows):
    """Five terms that are correlated with the effects, and the formula of their fit."""
    rng = np.random.default_rng(0)
    keys = {f"f{e}": codes for e, codes in enumerate(design(rng, rows))}
    effects = sum(rng.normal(size=codes.max() + 1)[codes] for codes in keys.values())
    terms = {f"x{j}": rng.normal(size=len(effects)) + effects * (1 + j) / 5 for j in range(5)}
    y = sum(terms.values()) + effects + rng.normal(size=len(effects))
    return pd.DataFrame({"y": y, **terms, **keys}), f"y ~ {' + '.join(terms)} | {' + '.join(keys)}"


@pytest.mark.parametrize(
    ("label", "design", "target"),
    [
        ("one effect, ten rows a level", one_effect, 2),
        ("three random effects", random_effects, 3),
        ("workers, firms and years", movers, 2),
        ("a chain of workers and firms", chain, 2),
    ],
    ids=["one", "random", "movers", "chain"],
)
@sizes(2_000_000)
def test_absorbed_effects(bench, rows, label, design, target):
    table, formula = table_of(design, rows)
    peer = fereg and (lambda: fereg.feols(formula, table, vcov={"CRV1": "f0"}, lean=True))
    job = f"`fit`, clustered, with {label}"
    bench.race(job, lambda: gm.fit(formula, table, cluster="f0"), {"fereg": peer}, target)


@sizes(2_000_000)
def test_an_instrument(bench, rows):
    table, _ = table_of(one_effect, rows)
    table["z"] = table.x4 + np.random.default_rng(1).normal(size=rows)
    formula = "y ~ x0 + x1 + x2 + x3 | f0 | x4 ~ z"
    peer = fereg and (lambda: fereg.feols(formula, table, vcov={"CRV1": "f0"}, lean=True))
    job = "`fit`, clustered, with an effect and an instrument"
    bench.race(job, lambda: gm.fit(formula, table, cluster="f0"), {"fereg": peer}, 2)
