"""X, y, weights and cluster keys, of which some are Dask collections, as a Source."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from gramian import _core
from gramian._base.types import Floats
from gramian._data.arrays import is_dask
from gramian._data.dask_blocks import Block, Blocks
from gramian._data.roles import ROLE_NAMES, Roles
from gramian._data.sample import Sample, SampleReader, T, explain


def as_blocks(given: Roles, progress: bool = False) -> Blocks:
    """Each collection of a list, as of two ways to cluster, enters the graph by itself."""
    collections: dict[str, Any] = {}
    for name, values in zip(ROLE_NAMES, given, strict=True):
        if isinstance(values, list | tuple) and any(map(is_dask, values)):
            collections |= {f"{name}[{j}]": column for j, column in enumerate(values)}
        elif values is not None:
            collections[name] = values
    return Blocks(collections, progress)


def roles_of(block: Block) -> Roles:
    def part(name: str) -> Any:
        listed = [values for key, values in block.values.items() if key.startswith(f"{name}[")]
        return listed or block.values.get(name)

    return Roles(*map(part, ROLE_NAMES))


@dataclass(frozen=True, slots=True)
class DaskArrays:
    blocks: Blocks
    read: SampleReader

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        # A wrong shape or dtype is found before any work.
        on_sample(self.read, lambda sample: None, self.blocks.empty())
        return self.blocks.reduce(partial(on_sample, self.read, task), merge)

    def collect(self, task: Callable[[Sample], Floats]) -> Any:
        return self.blocks.collect(partial(on_sample, self.read, task))


def on_sample(read: SampleReader, task: Callable[[Sample], T], block: Block) -> T:
    """Faults name the row in the whole array if that is known, and else the block."""
    given = roles_of(block)
    try:
        sample = read(given.design, given.targets, given.weights)
        sample.absorb = given.absorb
        if given.error_keys is not None:
            sample.set_clusters(given.error_keys)
        return task(sample)
    except _core.BadValue as fault:
        labels = sample.x.labels, sample.y and sample.y.labels
        if not math.isnan(block.first_row) and (row := fault.args[3]) >= 0:
            fault.args = (*fault.args[:3], row + int(block.first_row))
            raise explain(fault, *labels) from None
        raise ValueError(f"in block {block.number}, {explain(fault, *labels)}") from None
    except ValueError as error:
        raise ValueError(f"in block {block.number}, {error}") from None
