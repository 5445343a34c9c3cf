"""The file that a saved state is kept in: a kind, a JSON header and the bytes of its arrays.

docs/file-format.md gives the layout. Every release must go on reading every earlier version.
"""

import hashlib
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.atomic import atomic_write
from gramian._storage.state import ARRAY_KINDS, VERSION, State, check_version, decode, encode

MAGIC = b"\x89GRAMIAN"
_PREFIX = struct.Struct("<8sII")  # The magic, the version, and the length of the JSON.
_DIGEST_SIZE = 32


@dataclass(frozen=True, slots=True)
class Container:
    """Versions 1 and 2 have no arrays but the doubles in the state's "moments"."""

    kind: str
    state: State
    version: int = VERSION

    def to_bytes(self) -> bytes:
        text, arrays, objects = encode(self._contents())
        if objects:
            raise ValueError(f"{objects[0].what} cannot be saved in a file: use pickle")
        if self.version < 3:
            arrays = list(_arrays_of(self.state["moments"]).values())
        parts = [_PREFIX.pack(MAGIC, self.version, len(text)), text.encode()]
        body = b"".join(parts + [_bytes_of(array) for array in arrays])
        return body + hashlib.sha256(body).digest()

    def _contents(self) -> State:
        if self.version >= 3:
            return {"kind": self.kind, "header": self.state}
        moments = self.state["moments"]
        arrays = _arrays_of(moments)
        counts = moments and {name: x for name, x in moments.items() if name not in arrays}
        sizes = [[name, array.size] for name, array in arrays.items()]
        return {"kind": self.kind, "header": self.state | {"moments": counts}, "arrays": sizes}

    def save(self, path: str | os.PathLike[str]) -> None:
        data = self.to_bytes()
        with atomic_write(path) as file:
            file.write(data)

    @staticmethod
    def from_bytes(data: bytes, what: str) -> "Container":
        """`what` names the bytes in messages."""
        if not data.startswith(MAGIC):
            raise ValueError(f"{what} is not a state saved by gramian")
        if len(data) < _PREFIX.size + _DIGEST_SIZE:
            raise ValueError(f"{what} is damaged: it is cut short")
        _, version, length = _PREFIX.unpack_from(data)
        check_version(version, what)
        body = memoryview(data)[:-_DIGEST_SIZE]
        if hashlib.sha256(body).digest() != data[-_DIGEST_SIZE:]:
            raise ValueError(f"{what} is damaged: its checksum does not match its contents")
        with interpreting(what):
            text, payload = body[_PREFIX.size :][:length], _Payload(body[_PREFIX.size + length :])
            contents = decode(bytes(text).decode(), payload.take, [])
            state = contents["header"]
            for name, size in contents["arrays"] if version < 3 else ():
                state["moments"][name] = payload.take("<f8", [size])
            if payload.rest:
                raise ValueError("the arrays do not have the sizes listed")
            return Container(str(contents["kind"]), state, version)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Container":
        with open(path, "rb") as file:
            data = file.read(len(MAGIC))
            if data == MAGIC:  # A foreign file may be huge.
                data += file.read()
        return Container.from_bytes(data, repr(os.fspath(path)))


@dataclass(slots=True)
class _Payload:
    """The bytes of the arrays that are still to be read."""

    rest: memoryview

    def take(self, dtype: str, shape: list[int]) -> NDArray[Any]:
        if np.dtype(dtype).kind not in ARRAY_KINDS or min(shape, default=0) < 0:
            raise ValueError(f"no array has the type {dtype!r} and the shape {shape}")
        array = np.frombuffer(self.rest, dtype, math.prod(shape))
        self.rest = self.rest[array.nbytes :]
        return array.reshape(shape).copy()


def _arrays_of(moments: State | None) -> dict[str, NDArray[Any]]:
    return {name: x for name, x in (moments or {}).items() if isinstance(x, np.ndarray)}


def _bytes_of(array: NDArray[Any]) -> Any:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().view(np.uint8).data


def first_version_for(moments: State | None) -> int:
    """The oldest version that can hold a state whose only arrays are those of these moments."""
    return 2 if moments and "unpaired" in moments else 1


@contextmanager
def interpreting(what: str) -> Iterator[None]:
    """Report contents that have a valid checksum but make no sense."""
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{what} is damaged: its contents are invalid ({error!r})") from error
