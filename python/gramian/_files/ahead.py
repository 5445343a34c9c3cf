"""Runs jobs on a few threads, a fixed number ahead of whoever takes their results."""

from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Lock
from typing import TypeVar

from gramian._core.cores import default_threads

T = TypeVar("T")

_MOST_THREADS = 8  # Each holds a block, and what is parsed from it.


def run_ahead(
    jobs: Generator[Callable[[], T], None, None], may_wait: bool
) -> Generator[T, None, None]:
    """The results in order. A failure on another thread is raised in its turn.

    Drawing a job reads its block. The thread that will parse it does that, and so reuses its own
    memory; unless drawing `may_wait` for ever, as only the caller's thread can be interrupted.
    """
    outcomes: SimpleQueue[Future[T | None]] = SimpleQueue()
    threads = min(default_threads(), _MOST_THREADS)
    turn, pool = Lock(), ThreadPoolExecutor(threads)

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
        for _ in range(threads + 1):
            start()
        while (result := outcomes.get().result()) is not None:
            start()
            yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        with turn:
            jobs.close()
