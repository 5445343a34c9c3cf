"""The file that saved states are kept in: a kind, a JSON header and named arrays of doubles.

docs/streams.md gives the layout. Every release must go on reading every earlier version.
"""

import hashlib
import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian._base.atomic import atomic_write
from gramian._base.types import Floats

MAGIC = b"\x89GRAMIAN"
VERSION = 2
_PREFIX = struct.Struct("<8sII")  # The magic, the version, and the length of the JSON.
_DIGEST_SIZE = 32


@dataclass(frozen=True, slots=True)
class Container:
    kind: str
    header: dict[str, Any]
    arrays: dict[str, Floats]  # Each of one dimension.

    def to_bytes(self) -> bytes:
        sizes = [[name, array.size] for name, array in self.arrays.items()]
        contents = {"kind": self.kind, "header": self.header, "arrays": sizes}
        text = json.dumps(contents, allow_nan=False).encode()
        arrays = [np.ascontiguousarray(array, "<f8").data for array in self.arrays.values()]
        version = 2 if "unpaired" in self.arrays else 1  # The lowest that can hold it.
        body = b"".join([_PREFIX.pack(MAGIC, version, len(text)), text, *arrays])
        return body + hashlib.sha256(body).digest()

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as file:
            file.write(self.to_bytes())

    @staticmethod
    def from_bytes(data: bytes, what: str) -> "Container":
        """`what` names the bytes in messages."""
        if not data.startswith(MAGIC):
            raise ValueError(f"{what} is not a state saved by gramian")
        if len(data) < _PREFIX.size + _DIGEST_SIZE:
            raise ValueError(f"{what} is damaged: it is cut short")
        _, version, length = _PREFIX.unpack_from(data)
        if version > VERSION:
            raise ValueError(
                f"{what} has format version {version}, but this release of gramian reads up to "
                f"version {VERSION}: it comes from a newer release, or is damaged"
            )
        body = memoryview(data)[:-_DIGEST_SIZE]
        if hashlib.sha256(body).digest() != data[-_DIGEST_SIZE:]:
            raise ValueError(f"{what} is damaged: its checksum does not match its contents")
        with interpreting(what):
            start = _PREFIX.size + length
            contents = json.loads(bytes(body[_PREFIX.size : start]))
            words, arrays = np.frombuffer(body[start:], "<f8").astype(np.float64), {}
            if sum(size for _, size in contents["arrays"]) != len(words):
                raise ValueError("the arrays do not have the sizes listed")
            for name, size in contents["arrays"]:
                arrays[name], words = words[:size], words[size:]
            return Container(contents["kind"], contents["header"], arrays)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Container":
        with open(path, "rb") as file:
            data = file.read(len(MAGIC))
            if data == MAGIC:  # A foreign file may be huge.
                data += file.read()
        return Container.from_bytes(data, repr(os.fspath(path)))


@contextmanager
def interpreting(what: str) -> Iterator[None]:
    """Report contents that have a valid checksum but make no sense."""
    try:
        yield
    except (ArithmeticError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{what} is damaged: its contents are invalid ({error!r})") from error
