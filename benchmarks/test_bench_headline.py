"""`gm.fit` on 240 MB of each real design."""

import pytest

import designs
import gramian as gm
import peers
from gramian import _core
from harness import LARGE_BUDGET, fastest_installed, fitting
from results import SCALE, Headline
from timing import best_times

CHUNK = 100_000


def accumulate(X, y):
    accumulator = gm.Accumulator()
    for start in range(0, len(y), CHUNK):
        accumulator.update(X[start : start + CHUNK], y[start : start + CHUNK])
    return accumulator.fit()


@pytest.mark.parametrize("name", designs.HEADLINE)
def test_headline(record, name):
    design = designs.HEADLINE[name]
    X, y = design.sample(240 * SCALE)
    jobs = [
        fitting(X, y),
        lambda: _core.read_once([X.ravel(), y]),
        fitting(*designs.independent(*X.shape)),
        fitting(X, y, function=accumulate),
    ]
    ours, one_read, independent, in_chunks = best_times(jobs, 2 * LARGE_BUDGET)
    peer, theirs = fastest_installed(peers.normal_equations(X, y), 2 * LARGE_BUDGET)
    record(
        Headline(
            job=design.label,
            rows=X.shape[0],
            columns=X.shape[1],
            condition=designs.condition_number(X),
            ours=ours,
            peer=peer,
            theirs=theirs,
            target=design.target,
            one_read=one_read,
            independent=independent,
            in_chunks=in_chunks,
        )
    )
