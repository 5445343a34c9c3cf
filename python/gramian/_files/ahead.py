"""Calls a function on a few threads, a fixed number of calls ahead of whoever takes the results."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from gramian._core.cores import default_threads

from .chunk import RowError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # Each holds a block, and what is parsed from it.


def map_ahead(function: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """The results in order. An item that can't be drawn fails in its turn, after those before."""
    threads = min(default_threads(), _MOST_THREADS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > threads:
                    yield pending.popleft().result()
        except RowError:
            yield from (future.result() for future in pending)
            raise
        yield from (future.result() for future in pending)


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Another thread draws each item while the caller works on the one before. None is no item."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
