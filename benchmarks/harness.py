"""What a benchmark is written with. Each is a test that records one result:

    @sizes(2_000_000)                          # runs it twice: on these rows, and on 1,000
    def test_plain_fit(bench, rows):
        X, y = designs.resample(designs.flight_times(), rows)
        bench.race("a plain fit", fitting(X, y), peers.normal_equations(X, y), target=3)

The two runs share a row of the table, by its name. A missed target is a result, not a failure.
"""

import subprocess
import sys
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pytest

import gramian as gm
from results import SCALE, Cost, Race, Result
from timing import Job, best_times, fastest

Peers = Mapping[str, Job | None]  # None stands for a peer that is not installed

# Seconds of repeats for each contender.
LARGE_BUDGET, SMALL_BUDGET = 0.3 * SCALE, 0.03 * SCALE


def scaled(count: int) -> int:
    return max(int(count * SCALE), 1)


def sizes(large: int, small: int = 1000) -> pytest.MarkDecorator:
    """Give a benchmark its `rows`."""
    counts = [pytest.param(max(scaled(large), small), id="large")]
    counts.append(pytest.param(small, id="small", marks=pytest.mark.small))
    return pytest.mark.parametrize("rows", counts)


def fitting(*data: Any, function: Any = gm.fit, **options: Any) -> Job:
    """A fit with its standard errors and R², which are computed on first use."""

    def job() -> object:
        fit = function(*data, **options)
        return fit.params, fit.bse, fit.rsquared

    return job


def fastest_installed(peers: Peers, budget: float) -> tuple[str, float]:
    installed = {name: job for name, job in peers.items() if job}
    if not installed:
        pytest.skip(f"no peer is installed: {', '.join(peers)}")
    return fastest(installed, budget)


@dataclass(frozen=True)
class Bench:
    """The `bench` fixture, for one of a benchmark's two sizes."""

    record: Callable[[Result], None]
    rows: int
    small: bool

    @property
    def _budget(self) -> float:
        return SMALL_BUDGET if self.small else LARGE_BUDGET

    def race(self, job: str, ours: Job, peers: Peers, target: float | None = None) -> None:
        """Time `ours` against the fastest of `peers`, aiming for a speed-up of `target`."""
        (seconds,) = best_times([ours], self._budget)
        peer, theirs = fastest_installed(peers, self._budget)
        self.record(Race(job, self.rows, self.small, seconds, peer, theirs, target))

    def cost(self, job: str, ours: Job, name: str, baseline: Job, limit: float | None) -> None:
        """Hold the time of `ours` to `limit` times that of `baseline`, which is called `name`."""
        seconds, theirs = best_times([ours, baseline], self._budget)
        self.record(Cost(job, self.rows, self.small, seconds, name, theirs, limit))


_PEAK_MEMORY = """
import pathlib, re
import numpy as np
import gramian as gm
{setup}
def _kilobytes(field):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(field + r":\\s*(\\d+)", status)[1])
pathlib.Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark: see proc(5)
_before = _kilobytes("VmRSS")
{statement}
print(_kilobytes("VmHWM") - _before)
"""


def peak_extra_megabytes(setup: str, statement: str) -> float:
    """How far `statement` lifts a fresh process's resident memory. Both see `np` and `gm`."""
    if sys.platform != "linux":
        pytest.skip("peak memory is read from Linux's /proc")
    code = _PEAK_MEMORY.format(setup=textwrap.dedent(setup), statement=textwrap.dedent(statement))
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    return max(int(output.split()[-1]), 0) * 1024 / 1e6
