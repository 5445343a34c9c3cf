"""The least time that a call takes, in seconds."""

import timeit
import warnings
from collections.abc import Callable, Mapping, Sequence
from time import sleep

import numpy as np

Job = Callable[[], object]

SHORTEST_ROUND = 0.002  # quicker calls are timed in batches
FEWEST_ROUNDS = 3
# OpenBLAS, OpenMP and TBB workers spin for a while after a job, on the cores that the next needs.
SPIN_DOWN = 0.15
COLD = 25  # how many times as long a first run can take, if it copies into fresh pages
CLOSE = 2  # a warm peer that takes this many times as long as another is out of the race


def _once(job: Job) -> float:
    return timeit.timeit(job, number=1)


def best_times(jobs: Sequence[Job], budget: float) -> list[float]:
    """Repeat each job for about `budget`. They take turns, so that a slow spell falls on all."""
    sleep(SPIN_DOWN)
    for job in jobs:
        job()
    first = [_once(job) for job in jobs]
    calls = max(int(SHORTEST_ROUND / np.mean(first)), 1)
    rounds = max(int(budget / (np.mean(first) * calls)), FEWEST_ROUNDS - 1)
    turns = [[timeit.timeit(job, number=calls) / calls for job in jobs] for _ in range(rounds)]
    return np.min([first, *turns], axis=0).tolist()


def fastest(peers: Mapping[str, Job], budget: float) -> tuple[str, float]:
    """The name and time of the fastest peer. Those far behind are spared the repeats."""
    times = dict.fromkeys(peers, 0.0)
    with warnings.catch_warnings(action="ignore"):
        if len(peers) > 1:
            times = {name: _once(job) for name, job in peers.items()}
            for name in sorted(times, key=times.get):
                if times[name] <= COLD * min(times.values()):
                    times[name] = min(times[name], _once(peers[name]))
        close = [name for name in times if times[name] <= CLOSE * min(times.values())]
        best = {name: best_times([peers[name]], budget)[0] for name in close}
    winner = min(best, key=best.get)
    return winner, best[winner]
