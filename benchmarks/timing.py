"""The least time that a call takes, in seconds."""

import timeit
import warnings
from collections.abc import Callable, Mapping, Sequence
from time import sleep

import numpy as np

Job = Callable[[], object]

SHORTEST_ROUND = 0.002  # quicker calls are timed in batches
FEWEST_ROUNDS = 2  # after the warm-up
# OpenBLAS, OpenMP and TBB workers spin for a while after a job, on the cores that the next needs.
SPIN_DOWN = 0.15
COLD = 25  # how many times as long a first run can take, if it copies into fresh pages
CLOSE = 2  # a warm peer that takes this many times as long as another is out of the race
SLOW = 0.5  # a peer that takes longer is run only twice


def _once(job: Job) -> float:
    return timeit.timeit(job, number=1)


def best_times(jobs: Sequence[Job], budget: float) -> list[float]:
    """Repeat each job for about `budget`. They take turns, so that a slow spell falls on all."""
    sleep(SPIN_DOWN)
    typical = np.mean([_once(job) for job in jobs])
    if typical < budget:
        typical = np.mean([_once(job) for job in jobs])
    calls = max(int(SHORTEST_ROUND / typical), 1)
    rounds = max(int(budget / (typical * calls)), FEWEST_ROUNDS)
    turns = [[timeit.timeit(job, number=calls) / calls for job in jobs] for _ in range(rounds)]
    return np.min(turns, axis=0).tolist()


def fastest(peers: Mapping[str, Job], budget: float) -> tuple[str, float]:
    """The name and time of the fastest peer. Those far behind are spared the repeats."""
    with warnings.catch_warnings(action="ignore"):
        times = {name: _once(job) for name, job in peers.items()}
        for name in sorted(times, key=times.get):
            if times[name] <= COLD * min(times.values()):
                times[name] = min(times[name], _once(peers[name]))
        for name in sorted(times, key=times.get):
            if times[name] <= min(CLOSE * min(times.values()), SLOW):
                times[name] = min(times[name], *best_times([peers[name]], budget))
    winner = min(times, key=times.get)
    return winner, times[winner]
