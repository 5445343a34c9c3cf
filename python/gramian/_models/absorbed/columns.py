"""The columns of a sample's effects, from a formula's data or from `absorb=`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gramian._base.errors import listing
from gramian._data import Frame, Sample
from gramian._data.frames import table_parts
from gramian._data.keys import checked_column, is_column
from gramian._data.libraries import is_instance
from gramian._formulas.effect_terms import EffectTerm, columns_of


def named_keys(absorb: Any) -> dict[str, Any]:
    """What was given as `absorb=`: a column of keys, or a table, matrix or list of such columns."""
    if isinstance(absorb, str):
        raise TypeError(f"absorb takes a key for each row; in a formula, write 'y ~ x | {absorb}'")
    if is_instance(absorb, "pandas", "MultiIndex"):
        columns = [absorb.get_level_values(j) for j in range(absorb.nlevels)]
    elif parts := table_parts(absorb):
        labels, column = parts
        named = {str(label): column(j) for j, label in enumerate(labels)}
        if not 0 < len(named) == len(labels):
            raise ValueError(f"absorb needs columns with distinct names, but has {labels}")
        return named
    elif isinstance(absorb, np.ndarray) and absorb.ndim == 2 and absorb.shape[1]:
        columns = list(absorb.T)
    elif isinstance(absorb, list | tuple) and absorb and is_column(absorb[0]):
        columns = list(absorb)
    else:
        columns = [absorb]
    names = [getattr(column, "name", None) for column in columns]
    if not all(name and isinstance(name, str) for name in names) or len(set(names)) < len(names):
        names = ["absorb"] if len(names) == 1 else [f"absorb{j + 1}" for j in range(len(names))]
    return dict(zip(map(str, names), columns, strict=True))


def effect_frame(sample: Sample, terms: Sequence[EffectTerm]) -> Frame:
    """The columns of a sample's effects. Those of `absorb=` are matched by name if they can be."""
    if isinstance(sample.absorb, Frame):
        return sample.absorb
    given, names = named_keys(sample.absorb), columns_of(terms)
    if not given.keys() >= set(names):
        stand_ins = any(next(iter(x)) in ("absorb", "absorb1") for x in (given, names))
        if len(given) != len(names) or not stand_ins:
            raise ValueError(f"absorb needs the keys {listing(names)}, but has {listing(given)}")
        given = dict(zip(names, given.values(), strict=True))
    columns = {name: checked_column(given[name], "absorb", sample) for name in names}
    return Frame(columns, sample.x.rows, "row {}".format)
