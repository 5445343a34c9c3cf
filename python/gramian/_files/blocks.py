"""Cuts a stream of bytes into UTF-8 blocks of whole rows, which can be parsed independently."""

import codecs
import io
import math
import os
import re
from collections.abc import Iterator
from typing import IO

from gramian._core.text import Survey
from gramian._errors import require

HEAD_BYTES = 1 << 20
MAX_ROW_BYTES = 1 << 24
_MAX_QUOTED_BYTES = 1 << 22
_LEAST_LAST_BYTES = 1 << 10  # The last block must hold the totals, though empty lines follow them.
_ENCODING_ADVICE = "name the file's encoding, such as encoding='cp1252' or encoding='utf-16'"


class RowError(ValueError):
    """A fault at a position in a block or frame. Whoever knows where that starts adds the place."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


def ended(block: bytes) -> bytes:
    """With a line feed after its last line."""
    return block if block[-1:] in b"\n" else block + b"\n"


def has_open_quote(block: bytes) -> bool:
    return b'"' in block and Survey(block).open_quote


def lines_of(block: bytes) -> IO[str]:
    """The block's lines, with their ends, whether LF, CRLF or CR."""
    try:
        if not block.isascii():
            block.decode()
    except UnicodeDecodeError as error:
        line = block.count(b"\n", 0, error.start)
        raise RowError(line, f"this is not UTF-8 text; {_ENCODING_ADVICE}") from None
    return io.TextIOWrapper(io.BytesIO(block), "utf-8", newline="")


def _as_start(block: bytes) -> bytes:
    if b"\0" in block[:16]:
        raise RowError(0, f"this is not CSV, gzip or Parquet; if it is text, {_ENCODING_ADVICE}")
    return block.removeprefix(codecs.BOM_UTF8)


def _last_line_start(text: bytes, end: int) -> int:
    """Before `end`. A CR just there may be followed by LF."""
    return text.rfind(b"\n", 0, max(end, 0)) + 1 or text.rfind(b"\r", 0, max(end - 1, 0)) + 1


def _too_long() -> RowError:
    return RowError(0, f"a line near here is longer than {MAX_ROW_BYTES >> 20} MB")


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back. Closing it leaves the stream open."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class BlockReader:
    """Reads a plain or gzipped stream from where it stands."""

    def __init__(self, stream: IO[bytes], codec: str) -> None:
        start = stream.read(1 << 16)
        if isinstance(start, str):
            raise TypeError("the stream gives text; open it in binary mode")
        if start.startswith(b"PAR1"):
            raise RowError(0, "Parquet can't be read from a stream; give the file's path")
        self._in_place = isinstance(stream, io.BufferedReader) and stream.seekable()
        if self._in_place:
            position = stream.tell() - len(start)
            self._end = stream.seek(0, os.SEEK_END)
            stream.seek(position)
        else:
            stream = io.BufferedReader(_Rewound(start, stream))
        self._faults: tuple[type[Exception], ...] = EOFError, UnicodeError
        if start.startswith(b"\x1f\x8b"):
            gzip = require("zlib_ng.gzip_ng", "tables")  # Twice as fast as zlib.
            stream, self._in_place = gzip.GzipFile(fileobj=stream), False
            self._faults += gzip.BadGzipFile, gzip.zlib_ng.error
        self._stream, self._codec = stream, codec
        self._decoder = codecs.getincrementaldecoder(codec)()
        self._rest, self._at_end = b"", False
        self._in_place &= codec == "utf-8" and b"\n" in start

    @property
    def left(self) -> float:
        """How many bytes are yet to be read, or infinity. It is always known when none are."""
        if self._in_place:
            return max(self._end - self._stream.tell(), 0)
        return len(self._rest) if self._at_end else math.inf

    def skip(self, expected: bytes) -> bool:
        """Whether the text starts so. If it does, reading goes on from there."""
        start = self._lines(len(expected)).removeprefix(codecs.BOM_UTF8)
        while len(start) < len(expected) and (more := self._lines(len(expected))):
            start += more
        self._put_back(start[len(expected) :])
        return start.startswith(expected)

    def first_lines(self, step: int, head: list[bytes]) -> Iterator[str]:
        """Those of about HEAD_BYTES, read `step` bytes at a time into `head`."""
        try:
            while sum(map(len, head)) < HEAD_BYTES and (block := self.read(min(step, HEAD_BYTES))):
                block = block if head else _as_start(block)
                lines = lines_of(block)
                head.append(block)
                yield from lines
        except RowError as error:
            above = sum(block.count(b"\n") for block in head)
            raise RowError(above + error.position, str(error)) from None

    def read(self, size: int) -> bytes:
        """About `size` bytes, up to a line end outside quotes; nothing at the end of the stream."""
        block = self._lines(size)
        # An odd quote can also be an inch mark, which nothing closes: hence the limit.
        if not has_open_quote(block):
            return block
        more = self._lines(_MAX_QUOTED_BYTES)
        closing = re.match(rb'[^"]*+"(?:[^"\n]|"[^"]*+")*+\n', more)
        cut = closing.end() if closing else len(more)
        self._put_back(more[cut:])
        return block + more[:cut]

    def _put_back(self, text: bytes) -> None:
        if self._in_place:
            self._stream.seek(-len(text), os.SEEK_CUR)
        else:
            self._rest = text + self._rest

    def _lines(self, size: int) -> bytes:
        if self._in_place:  # finding the line end first saves a copy of the block
            start = self._stream.tell()
            if (left := self.left) <= size + _LEAST_LAST_BYTES:
                return self._stream.read(int(left))
            self._stream.seek(start + size)
            overhang = len(self._stream.readline(MAX_ROW_BYTES))
            if overhang == MAX_ROW_BYTES:
                raise _too_long()
            self._stream.seek(start)
            return self._stream.read(size + overhang)
        text = io.BytesIO()  # It gives up its bytes without a copy.
        text.write(self._rest)
        cut = 0
        while not cut and self._decode(max(size - text.tell(), 1 << 16), text):
            cut = _last_line_start(text.getvalue(), text.tell() - _LEAST_LAST_BYTES)
            if not cut and text.tell() > MAX_ROW_BYTES:
                raise _too_long()
        if cut:
            text.seek(cut)
        self._rest = text.read()
        text.truncate(cut or None)
        return text.getvalue()

    def _decode(self, size: int, text: io.BytesIO) -> bool:
        """Appends about `size` bytes, and says whether the stream had so many."""
        # Small reads keep most of what came before a fault, and so place it.
        try:
            while size > 0 and (piece := self._stream.read1(1 << 17)):  # type: ignore[attr-defined]
                size -= len(piece)
                text.write(
                    piece if self._codec == "utf-8" else self._decoder.decode(piece).encode()
                )
            self._at_end = size > 0
            if self._at_end:
                self._decoder.decode(b"", final=True)
        except self._faults as error:
            problem = f"the gzip data is truncated or damaged ({error})"
            if isinstance(error, UnicodeError):
                problem = f"this is not {self._codec} text; {_ENCODING_ADVICE}"
            raise RowError(text.getvalue().count(b"\n"), f"here or soon after, {problem}") from None
        return not self._at_end
