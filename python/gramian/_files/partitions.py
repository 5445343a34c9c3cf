"""Folders named as in `year=2024/`, as columns. Hive, Spark, DuckDB and Arrow write them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from .cells import convert, kind_of
from .chunk import Column, Kind, RowError
from .names import Names

_MISSING = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


class Partitions:
    def __init__(
        self, paths: Sequence[str], given: Sequence[str | os.PathLike[str]], own: Names
    ) -> None:
        """A file's `own` column comes first. A dot leaves out the keys that were `given`."""
        self._paths = paths
        self._keys = [_keys_of(os.path.dirname(path)) for path in paths]
        found = dict.fromkeys(key for keys in self._keys for key in keys)
        keys = [key for key in found if not own.matches(key)]
        folders = [os.fspath(path) for path in given if keys and os.path.isdir(path)]
        stated = {key for path in folders for key in _keys_of(path)} if folders else keys
        self.names = Names(keys, "", [j for j, key in enumerate(keys) if key in stated])
        self._values: dict[str, tuple[Kind, pa.Array, pa.Array]] = {}

    def find(self, name: str) -> str | None:
        found = self.names.matches(name) if self.names.all else None
        return self.names.all[found[0]] if found else None

    def kind(self, key: str) -> Kind:
        return self._read(key)[0]

    def column(self, key: str, file: int, rows: int, as_text: bool) -> pa.Array:
        _, values, labels = self._read(key)
        return (labels if as_text else values).take(np.full(rows, file, np.int32))

    def _read(self, key: str) -> tuple[Kind, pa.Array, pa.Array]:
        """A value and a label for each file. They are text unless all are of another kind."""
        if key not in self._values:
            for path, keys in zip(self._paths, self._keys, strict=True):
                if key not in keys:
                    raise ValueError(f"{path} is in no folder named {key}=..., as other files are")
            cells = [None if keys[key] in _MISSING else keys[key] for keys in self._keys]
            texts, kind = pa.array(cells, pa.string()), kind_of(list(filter(None, cells)))
            coded = texts.dictionary_encode()
            self._values[key] = "text", coded, coded
            with suppress(RowError):
                if kind != "text":
                    labels = values = convert(texts, Column(key, kind), ".", True)
                    if kind == "number" and not values.cast(pa.string()).equals(texts):
                        labels = convert(texts, Column(key, kind, True), ".", True)  # As 01234.
                    self._values[key] = kind, values, labels
        return self._values[key]


def _keys_of(folder: str) -> dict[str, str]:
    pairs = (name.partition("=") for name in folder.replace(os.sep, "/").split("/"))
    return {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}
