"""Runs jobs on a few threads, a fixed number ahead of whoever takes their results."""

from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Lock
from typing import TypeVar

T = TypeVar("T")

# Polars spreads a block over every core. Further blocks fill the gaps between its stages.
_IN_FLIGHT = 4


def run_ahead(
    jobs: Generator[Callable[[], T], None, None], may_wait: bool
) -> Generator[T, None, None]:
    """The results in order. A failure on another thread is raised in its turn.

    Drawing a job reads its block. The thread that will parse it does that, and so reuses its own
    memory; unless drawing `may_wait` for ever, as only the caller's thread can be interrupted.
    """
    outcomes: SimpleQueue[Future[T | None]] = SimpleQueue()
    turn, pool = Lock(), ThreadPoolExecutor(_IN_FLIGHT)

    def draw_and_run() -> None:
        outcome: Future[T | None] = Future()
        try:
            with turn:
                outcomes.put(outcome)
                job = next(jobs, None)
            outcome.set_result(job and job())
        except BaseException as error:
            outcome.set_exception(error)

    def start() -> None:
        if may_wait:
            outcomes.put(pool.submit(next(jobs, lambda: None)))
        else:
            pool.submit(draw_and_run)

    try:
        for _ in range(_IN_FLIGHT):
            start()
        while (result := outcomes.get().result()) is not None:
            start()
            yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        with turn:
            jobs.close()
