"""Which fold a row is in, and the moments of each fold of X and y."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core import penalties as core
from gramian._data import Roles, Sample, Schema
from gramian._data.arrays import is_dask
from gramian._data.keys import Keys, read_keys
from gramian._data.sparse import is_sparse
from gramian._models.problem import ReadOptions

T = TypeVar("T")
ByFold: TypeAlias = dict[Hashable, T]

MAX_FOLDS = 1000
# Of folds times columns squared. The folds' moments then take 2 GB.
MAX_FOLD_ENTRIES = 250_000_000


class Dealing(NamedTuple):
    """Rows go to so many `folds` by their positions."""

    folds: int
    seed: int


class Folded(NamedTuple):
    """What one pass finds."""

    schema: Schema
    intercept: bool
    whole: _core.Moments
    folds: list[_core.Moments]  # Those that have rows.


class Assignment(NamedTuple):
    """The folds of some rows."""

    keys: list[Any]
    codes: NDArray[np.int32]  # For each row, its place in `keys`, or -1 if its key is missing.

    @staticmethod
    def dealt(dealing: Dealing, first_row: int, rows: int) -> "Assignment":
        return Assignment(list(range(dealing.folds)), core.deal(*dealing, first_row, rows))

    @staticmethod
    def of_keys(keys: Keys) -> "Assignment":
        check_room(keys.coder.count, 0)
        return Assignment(keys.values.tolist() or [None], keys.coder.codes())

    def rows(self) -> list[NDArray[np.intp]]:
        """Those without a fold, and then those of each fold."""
        order = np.argsort(self.codes.astype(np.int16), kind="stable")
        counts = np.bincount(self.codes + 1, minlength=len(self.keys) + 1)
        return np.split(order, np.cumsum(counts[:-1]))


def check_room(folds: int, columns: int, most_folds: int | None = MAX_FOLDS) -> None:
    if most_folds and folds > most_folds:
        raise ValueError(f"there are {folds:,} folds or more, but at most {MAX_FOLDS:,} are taken")
    if folds * columns**2 > MAX_FOLD_ENTRIES:
        raise ValueError(
            f"{folds:,} folds of {columns:,} columns would take {folds * columns**2 * 8e-9:.1f} "
            f"GB: folds times columns squared may be at most {MAX_FOLD_ENTRIES:,}. Use fewer"
        )


def merge_by_fold(merge: Callable[[T, T], T], first: ByFold[T], second: ByFold[T]) -> ByFold[T]:
    shared = {key: merge(first[key], second[key]) for key in first if key in second}
    return first | second | shared


def fold_arrays(given: Roles, folds: Any, options: ReadOptions) -> Folded:
    """`folds` is a Dealing, or a key for each row."""
    schema, sums = sum_by_fold(given, folds, options)
    check_model(schema)
    parts = list(sums.values())
    counted = [part for part in parts if part.rows]
    return Folded(schema, options.intercept, core.merged(parts, options.threads), counted)


def sum_by_fold(
    given: Roles, folds: Any, options: ReadOptions
) -> tuple[Schema, ByFold[_core.Moments]]:
    missing = "raise" if options.missing is None else options.missing
    if any(map(is_dask, (*given, folds))):
        return _of_dask(given, folds, missing, options)
    if is_sparse(given.terms):
        return _of_sparse(given, folds, missing, options)
    schema, sample = Schema.read(
        given.terms, given.targets, given.weights, missing, options.time_unit
    )
    schema.check_width(sample.x.rows)
    return schema, sample.collect(partial(sum_folds, folds, 0, options.threads))


def check_model(schema: Schema) -> None:
    if schema.stages:
        raise ValueError("a path of penalties does not go with instruments")
    if schema.y.width != 1:
        raise ValueError(f"a path takes one target, not {schema.y.width}: fit them one at a time")


def sum_folds(folds: Any, first_row: int, threads: int, sample: Sample) -> ByFold[_core.Moments]:
    """`folds` is a Dealing, an Assignment, or a key for each row."""
    keys: list[Any]
    if isinstance(folds, Dealing):
        keys, codes, seed = list(range(folds.folds)), None, folds.seed
    else:
        (keys, codes), seed = _assigned(folds, sample, threads), 0
    if sample.x.rows > (columns := sample.x.labels.width):  # Fewer are kept as rows.
        check_room(len(keys), columns)
    parts = core.sum_folds(sample.data, len(keys), seed, first_row, codes, threads)
    return dict(zip(keys, parts, strict=True))


def _assigned(folds: Any, sample: Sample, threads: int) -> Assignment:
    if isinstance(folds, Assignment):
        return folds
    if isinstance(folds, Dealing):
        return Assignment.dealt(folds, 0, sample.x.rows)
    return Assignment.of_keys(read_keys(folds, "folds", sample, threads))


def _join(first: ByFold[_core.Moments], second: ByFold[_core.Moments]) -> ByFold[_core.Moments]:
    check_room(len(first | second), next(iter(first.values())).terms)
    return merge_by_fold(_core.Moments.__add__, first, second)


def _of_sparse(
    given: Roles, folds: Any, missing: str, options: ReadOptions
) -> tuple[Schema, ByFold[_core.Moments]]:
    threads = options.threads
    schema, source = Schema.read_sparse(given, missing, options.time_unit)
    assignment = _assigned(folds, source.whole, threads)
    check_room(len(assignment.keys), schema.x.width)
    lacking, *listed = assignment.rows()
    if not len(lacking) and (parts := source.moments_of_parts(listed, threads)):
        return schema, dict(zip(assignment.keys, parts, strict=True))
    position = Position()

    def of_block(block: Sample) -> ByFold[_core.Moments]:
        first = position.advance(block.x.rows)
        codes = assignment.codes[first : first + block.x.rows]
        return sum_folds(assignment._replace(codes=codes), 0, threads, block)

    return schema, source.reduce(of_block, _join)


@dataclass(slots=True)
class Position:
    """Counts rows that come in order."""

    rows: int = 0

    def advance(self, rows: int) -> int:
        self.rows += rows
        return self.rows - rows


def _of_dask(
    given: Roles, folds: Any, missing: str, options: ReadOptions
) -> tuple[Schema, ByFold[_core.Moments]]:
    from gramian._data.dask_blocks import Blocks

    dealing = folds if isinstance(folds, Dealing) else None
    named = {"X": given.terms, "y": given.targets, "weights": given.weights}
    named["folds"] = None if dealing else folds
    blocks = Blocks({name: x for name, x in named.items() if x is not None}, options.progress)
    empty = blocks.empty().values
    schema, _ = Schema.read(
        empty["X"], empty["y"], empty.get("weights"), missing, options.time_unit
    )
    schema.check_width(0)
    check_model(schema)
    starts = []
    if dealing:
        check_room(dealing.folds, schema.x.width)
        starts = blocks.starts()
    return schema, blocks.reduce(
        partial(_of_block, schema, dealing, starts, options.threads), _join
    )


def _of_block(
    schema: Schema, dealing: Dealing | None, starts: list[int], threads: int, block: Any
) -> ByFold[_core.Moments]:
    from gramian._data.dask_arrays import on_sample

    folds, first_row = (dealing, starts[block.number]) if dealing else (block.values["folds"], 0)
    task = partial(sum_folds, folds, first_row, threads)
    return on_sample(partial(schema.sample, drop=schema.drop), task, block)
