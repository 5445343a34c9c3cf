"""Cuts a stream of bytes into UTF-8 blocks of whole rows, which can be parsed independently."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from gramian._base.errors import require

from .chunk import RowError
from .rows import Text, open_quote

HEAD_BYTES = 1 << 20
ENCODING_ADVICE = "name the file's encoding, such as encoding='cp1252' or encoding='utf-16'"
_MAX_ROW_BYTES = 1 << 24
_TAIL_BYTES = 1 << 14  # The last block has at least so many, to hold a footer and the totals.
_MARKS = {
    "Parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",  # The letters alone could begin a column's name.
    "Feather": rb"ARROW1\0\0",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}


class TextBlock(NamedTuple):
    text: Text
    is_last: bool
    bytes_done: int  # of the file, before it is unpacked or decoded


def binary_format(start: bytes) -> str | None:
    """The one that a file's first 16 bytes show."""
    return next((name for name, mark in _MARKS.items() if re.match(mark, start)), None)


def whole_rows(text: Text, end: int, sep: str) -> int:
    """The length of the whole rows before `end`. A CR just there may be followed by LF."""
    while end > 0:
        end = text.rfind(b"\n", 0, end) + 1 or text.rfind(b"\r", 0, end - 1) + 1
        if (quote := open_quote(text, end, sep)) is None:
            return end
        end = quote
    return 0


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back. Closing it leaves the stream open."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = start, rest
        self.count = 0  # of the bytes that it has given

    def read(self, size: int = -1) -> bytes:
        piece, self._start = self._start[:size], self._start[size:]
        piece = piece or self._rest.read(size)
        self.count += len(piece)
        return piece

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)


class BlockReader:
    """Reads a plain or gzipped stream from where it stands."""

    def __init__(self, stream: IO[bytes], codec: str) -> None:
        start = stream.read(16)
        if isinstance(start, str):
            raise TypeError("the stream gives text; open it in binary mode")
        if name := binary_format(start):
            raise RowError(0, f"{name} can't be read from a stream; give the file's path")
        self._stream = self._source = _Rewound(start, stream)
        self._gzip_faults: tuple[type[Exception], ...] = ()
        if start.startswith(b"\x1f\x8b"):
            gzip = require("zlib_ng.gzip_ng", "tables")  # Twice as fast as zlib.
            self._stream = gzip.GzipFile(fileobj=self._stream, mode="rb")
            self._gzip_faults = EOFError, gzip.BadGzipFile, gzip.zlib_ng.error
        self._codec, self._decoder = codec, codecs.getincrementaldecoder(codec)()
        self._text = bytearray()
        self.at_end = False

    def head(self) -> bytes:
        """The first megabyte or so, which `blocks` will give again."""
        self._fill(HEAD_BYTES)
        if b"\0" in self._text[:16]:
            raise RowError(0, f"this is not CSV, gzip or Parquet; if it is text, {ENCODING_ADVICE}")
        return bytes(self._text)

    def blocks(self, skip: int, size: int, sep: str) -> Iterator[TextBlock]:
        """Blocks of about `size` bytes after the first `skip`."""
        self._fill(skip)
        del self._text[:skip]
        length = size
        while True:
            self._fill(length + _TAIL_BYTES)
            block = self._text
            if self.at_end and len(block) < length + _TAIL_BYTES:
                yield TextBlock(block, True, self._source.count)
                return
            if end := whole_rows(block, length, sep):
                self._text, length = block[end:], size
                del block[end:]
                yield TextBlock(block, False, self._source.count)
            elif length < _MAX_ROW_BYTES:
                length = min(2 * length, _MAX_ROW_BYTES)
            else:
                problem = f"a quote is left open, or a line is longer than {length >> 20} MB"
                raise RowError(0, problem)

    def _fill(self, size: int) -> None:
        try:
            while len(self._text) < size and not self.at_end:
                piece = self._stream.read(max(size - len(self._text), _TAIL_BYTES))
                self.at_end = not piece
                if self._codec != "utf-8":
                    piece = self._decoder.decode(piece, self.at_end).encode()
                self._text += piece
        except self._gzip_faults as error:
            problem = f"the gzip data is truncated or damaged ({error})"
            raise RowError(self._text.count(b"\n"), f"here or further on, {problem}") from None
        except UnicodeError:
            problem = f"this is not {self._codec} text; {ENCODING_ADVICE}"
            raise RowError(self._text.count(b"\n"), f"here or further on, {problem}") from None
