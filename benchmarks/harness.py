"""Time gramian beside its peers, one row of the results table at a time.

A benchmark is a test in benchmarks/test_bench_*.py that takes the `bench` fixture:

    def test_line(bench, rng):
        x, y = problem(rng, 10_000_000, 1)
        bench.race(
            "1e7 x 1",                         # names the row: unique among all benchmarks
            lambda: gm.fit(x, y).params,
            {
                "lstsq": lambda: np.linalg.lstsq(x, y),
                "river": river and (lambda: ...),   # river = optional("river")
            },
            target=10,                         # the speed-up aimed for; may be left out
            floor=one_read(x, y),              # shown beside the times; may be left out
        )

A peer given as None is not installed: it is skipped, and named under the table. `race` hands our
callable to pytest-benchmark, so a test races once; parametrise it for more rows. Rows that hold a
quantity against a limit can be added freely:

    bench.within("weights", weighted, plain, 1.3, of="unweighted")   # two callables
    bench.limit("memory, 1e8 rows", peak_extra_megabytes(setup, statement), 32, "MB")

A missed target is a result, not a failure. `pytest benchmarks` prints the rows that it ran and
merges them by name into build/benchmarks.json, so runs with -k add up; delete that file to start
afresh. `python benchmarks/report.py` renders it into the docs.
"""

import importlib
import subprocess
import sys
import textwrap
import timeit
import warnings
from collections.abc import Callable, Mapping
from time import sleep
from types import ModuleType
from typing import Any

import numpy as np
import pytest

from gramian import _core
from results import Limit, Race, Row

Job = Callable[[], object]

BUDGET = 0.25  # seconds of repeats for one contender
SLOW = 5.0  # seconds past which a cold start makes no difference
COLD = 25  # how many times as long a first run can take, if it copies into fresh pages
SHORTEST_ROUND = 0.002  # quicker calls are timed in batches
# OpenBLAS, OpenMP and TBB workers spin for a while after a job, on the cores that we need next.
SPIN_DOWN = 0.15


def optional(module: str) -> ModuleType | None:
    """A peer's module, or None where it is not installed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(module)
    except ImportError:
        return None


def one_read(*arrays: np.ndarray) -> Job:
    """Read contiguous float64 arrays once, with threads and SIMD: the floor for any fit."""
    flat = [array.ravel(order="K") for array in arrays]
    return lambda: _core.read_once(flat, 0)


def _plan(job: Job) -> tuple[int, int]:
    """Let the machine settle, warm `job` up, and choose the rounds and the calls in each."""
    sleep(SPIN_DOWN)
    once = timeit.timeit(job, number=1)
    if once < BUDGET:
        once = timeit.timeit(job, number=1)
    calls = max(int(SHORTEST_ROUND / once), 1)
    return max(int(BUDGET / (once * calls)), 3 if once < 2 * BUDGET else 1), calls


def best_time(job: Job) -> float:
    """Seconds for one call, the best of several."""
    rounds, calls = _plan(job)
    return min(timeit.repeat(job, number=calls, repeat=rounds)) / calls


def time_peers(peers: Mapping[str, Job]) -> dict[str, float]:
    """Run every peer once, and repeat those that a cold start could have kept from first place."""
    with warnings.catch_warnings(action="ignore"):
        times = {name: timeit.timeit(job, number=1) for name, job in peers.items()}
        for name in sorted(times, key=times.__getitem__):
            if times[name] < min(COLD * min(times.values()), SLOW):
                times[name] = min(times[name], timeit.timeit(peers[name], number=1))
        for name in sorted(times, key=times.__getitem__):
            if times[name] < min(min(times.values()) + BUDGET, SLOW):
                times[name] = min(times[name], best_time(peers[name]))
    return times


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


class Bench:
    """The `bench` fixture: each method measures something and adds a row to the table."""

    def __init__(self, benchmark: Any, rows: list[Row]) -> None:
        self._benchmark = benchmark
        self._rows = rows

    def race(
        self,
        job: str,
        ours: Job,
        peers: Mapping[str, Job | None],
        target: float | None = None,
        floor: Job | None = None,
    ) -> Race:
        """Time `ours` against the fastest of `peers`."""
        rounds, calls = _plan(ours)
        self._benchmark.pedantic(ours, rounds=rounds, iterations=calls)
        row = Race(
            job=job,
            ours=self._benchmark.stats["min"],
            floor=best_time(floor) if floor else None,
            peers=time_peers({name: peer for name, peer in peers.items() if peer}),
            missing=[name for name, peer in peers.items() if not peer],
            target=target,
        )
        self._rows.append(row)
        return row

    def within(self, job: str, ours: Job, baseline: Job, factor: float | None, of: str) -> Limit:
        """Hold the time of `ours` to `factor` times that of `baseline`, which `of` names."""
        # They take turns, so that a slow spell of the machine falls on both.
        (rounds, calls), jobs = _plan(ours), (ours, baseline)
        baseline()
        turns = [[timeit.timeit(each, number=calls) for each in jobs] for _ in range(rounds)]
        mine, theirs = np.min(turns, axis=0)
        return self.limit(job, float(mine / theirs), factor, f"× {of}")

    def limit(self, job: str, value: float, limit: float | None, unit: str) -> Limit:
        """Record a quantity that should not pass `limit`."""
        row = Limit(job=job, value=value, limit=limit, unit=unit)
        self._rows.append(row)
        return row
