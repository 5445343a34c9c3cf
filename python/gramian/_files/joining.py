"""Joins small chunks, as those of a glob of small files, since each has a cost for the caller."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

import pyarrow as pa

from .chunk import Chunk

_SMALL_BYTES = 2 << 20


def join_small(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """A chunk that can't be read fails in its turn, after the rows before it."""
    waiting: list[Chunk] = []
    size = 0
    try:
        for chunk in chunks:
            if waiting and not all(map(_are_alike, waiting[0].columns, chunk.columns)):
                yield _joined(waiting)
                waiting, size = [], 0
            waiting.append(chunk)
            size += sum(column.get_total_buffer_size() for column in chunk.columns)
            if size >= _SMALL_BYTES:
                yield _joined(waiting)
                waiting, size = [], 0
    except (ValueError, OSError):
        if waiting:
            yield _joined(waiting)
        raise
    if waiting:
        yield _joined(waiting)


def joined_place(
    places: Sequence[Callable[[int], str]], heights: Iterable[int]
) -> Callable[[int], str]:
    """The place of a row among several pieces, laid end to end."""
    starts = list(accumulate(heights, initial=0))

    def place(row: int) -> str:
        k = bisect_right(starts, row) - 1
        return places[k](row - starts[k])

    return place


def _are_alike(first: pa.Array, second: pa.Array) -> bool:
    if first.type != second.type:
        return False
    return not pa.types.is_dictionary(first.type) or first.dictionary.equals(second.dictionary)


def _joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    columns = [pa.concat_arrays(x) for x in zip(*(x.columns for x in chunks), strict=True)]
    place = joined_place([x.place for x in chunks], (len(x.columns[0]) for x in chunks))
    return Chunk(columns, place, chunks[-1].bytes_done)
