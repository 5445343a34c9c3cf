"""Makes sure that block k of each of several Dask collections holds the same rows."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from gramian._base.errors import require
from gramian._data.arrays import is_dask
from gramian._data.libraries import is_instance

da = require("dask.array", "dask")
# How Dask names the steps of those shuffles whose order of rows depends on timing.
_SHUFFLES = ("diskshuffle-", "shuffle-transfer-", "hash-join-transfer-")


def is_frame(values: Any) -> bool:
    return is_instance(values, "dask.dataframe", "DataFrame", "Series")


def block_lengths(collection: Any) -> Sequence[float]:
    return [math.nan] * collection.npartitions if is_frame(collection) else collection.chunks[0]


def aligned(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each as a Dask collection with whole rows in a block, cut as the first Dask collection is."""
    lengths = block_lengths(next(filter(is_dask, given.values())))
    collections = {}
    for name, values in given.items():
        collections[name] = values if is_frame(values) else _cut(name, values, lengths)
        if len(block_lengths(collections[name])) != len(lengths):
            raise ValueError(
                f"{name} is cut into other blocks than the rest, and their lengths are unknown: "
                "partition them alike, or call compute_chunk_sizes()"
            )
    _refuse_separate_shuffles([x for x in collections.values() if not is_frame(x)])
    return collections


def _cut(name: str, values: Any, lengths: Sequence[float]) -> Any:
    array = da.asanyarray(values)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, not {array.shape}")
    cuts: dict[int, Any] = {1: -1} if array.ndim == 2 else {}
    if not math.isnan(sum(lengths) + array.shape[0]):
        if array.shape[0] != sum(lengths):
            raise ValueError(
                f"the lengths differ: {name} has shape {array.shape}, "
                f"but the others have {sum(lengths)} rows"
            )
        cuts[0] = tuple(lengths)
    return array.rechunk(cuts)


def joined_frames(frames: Sequence[Any], arrays: Sequence[Any], may_fuse: bool) -> list[Any]:
    """For each partition, the one frame's delayed part, or a tuple of several frames' parts.

    `arrays` are to be read beside them.
    """
    joined, *others = frames
    if others:
        joined = joined.map_partitions(
            _as_tuple, *others, meta=(None, object), enforce_metadata=False, clear_divisions=True
        )
    # Simplifying leaves unused columns unread. Optimising would also fuse the partitions of
    # Parquet files, by a factor that depends on the columns.
    partitions = joined.simplify().to_delayed(optimize_graph=may_fuse)
    # Even within one collection, simplifying may give two frames each its copy of a shuffle.
    if others and (shuffles := _shuffles(partitions[0])):
        as_written = joined.to_delayed(optimize_graph=False)
        if len(shuffles) > len(_shuffles(as_written[0])):
            partitions = as_written
    _refuse_separate_shuffles([*arrays, partitions[0]])
    return list(partitions)


def _as_tuple(*parts: Any) -> tuple[Any, ...]:
    return parts


def _shuffles(collection: Any) -> set[str]:
    names = {key[0] for key in collection.dask if isinstance(key, tuple)}
    return {name for name in names if str(name).startswith(_SHUFFLES)}


def _refuse_separate_shuffles(collections: Sequence[Any]) -> None:
    """Dask optimises a frame as it makes an array of it, which is too early for us to prevent."""
    if len(collections) < 2:
        return
    for first, second in combinations(map(_shuffles, collections), 2):
        if first - second and second - first:
            raise ValueError(
                "these Dask collections come from separate runs of a merge, sort or shuffle, "
                "so their rows may be in different orders: pass the data frame's own columns, "
                "or persist() it before making arrays of them"
            )
