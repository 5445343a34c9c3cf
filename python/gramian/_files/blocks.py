"""Cuts a stream of bytes into UTF-8 blocks of whole rows, which can be parsed independently."""

import codecs
import gzip
import io
import re
import zlib
from typing import IO, cast

import numpy as np

HEAD_BYTES = 1 << 20
MAX_ROW_BYTES = 1 << 24
_MAX_QUOTED_BYTES = 1 << 22
_ENCODING_ADVICE = "name the file's encoding, such as encoding='cp1252' or encoding='utf-16'"


class RowError(ValueError):
    """A fault at a position in a block or frame. Whoever knows where that starts adds the place."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


def count_byte(block: bytes, character: str) -> int:
    """Ten times as fast as bytes.count, and without the GIL. The steps stay in cache."""
    data, step = np.frombuffer(block, np.uint8), 1 << 19
    steps = range(0, len(data), step)
    return sum(int(np.count_nonzero(data[i : i + step] == ord(character))) for i in steps)


def lines_of(block: bytes) -> IO[str]:
    """The block's lines, with their ends, whether LF, CRLF or CR."""
    try:
        block.decode()
    except UnicodeDecodeError as error:
        line = block.count(b"\n", 0, error.start)
        raise RowError(line, f"this is not UTF-8 text; {_ENCODING_ADVICE}") from None
    return io.TextIOWrapper(io.BytesIO(block), "utf-8", newline="")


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
            stream.seek(-len(start), io.SEEK_CUR)
        else:
            stream = io.BufferedReader(_Rewound(start, stream))
        if start.startswith(b"\x1f\x8b"):
            stream, self._in_place = cast(IO[bytes], gzip.GzipFile(fileobj=stream)), False
        self._stream, self._codec = stream, codec
        self._decoder = codecs.getincrementaldecoder(codec)()
        self._rest, self._at_end = b"", False
        self._in_place &= codec == "utf-8" and b"\n" in start

    @property
    def ended(self) -> bool:
        """Whether it is known that nothing is left."""
        return self._at_end and not self._rest

    def head(self) -> bytes:
        """The first block."""
        block = self.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
        if b"\0" in block[:16]:
            raise RowError(
                0, f"this is not CSV, gzip or Parquet; if it is text, {_ENCODING_ADVICE}"
            )
        return block

    def read(self, size: int) -> bytes:
        """About `size` bytes, up to a line end outside quotes; nothing at the end of the stream."""
        block = self._lines(size)
        # An odd quote can also be an inch mark, which nothing closes: hence the limit.
        quoted = b'"' in block and count_byte(block, '"') % 2
        if not quoted:
            return block
        more = self._lines(_MAX_QUOTED_BYTES)
        closing = re.match(rb'[^"]*+"(?:[^"\n]|"[^"]*+")*+\n', more)
        cut = closing.end() if closing else len(more)
        if self._in_place:
            self._stream.seek(cut - len(more), io.SEEK_CUR)
            self._at_end &= cut == len(more)
        else:
            self._rest = more[cut:] + self._rest
        return block + more[:cut]

    def _lines(self, size: int) -> bytes:
        too_long = RowError(0, f"a line near here is longer than {MAX_ROW_BYTES >> 20} MB")
        if self._in_place:  # finding the line end first saves a copy of the block
            start = self._stream.tell()
            self._stream.seek(start + size)
            overhang = len(self._stream.readline(MAX_ROW_BYTES))
            if overhang == MAX_ROW_BYTES:
                raise too_long
            self._stream.seek(start)
            self._at_end = overhang == 0
            return self._stream.read(size + overhang)
        pieces, length, self._rest = [self._rest], len(self._rest), b""
        while more := self._decoded(max(size - length, 1 << 16), pieces):
            length += more
            if self._at_end or self._cut_at_line_end(pieces):
                break
            if length > MAX_ROW_BYTES:
                raise too_long
        return b"".join(pieces)

    def _cut_at_line_end(self, pieces: list[bytes]) -> bool:
        """Moves what follows the last line end to the rest. A CR that ends a piece may await LF."""
        for end, limit in (b"\n", None), (b"\r", -1):
            for k in reversed(range(len(pieces))):
                if cut := pieces[k].rfind(end, 0, limit) + 1:
                    self._rest = b"".join([pieces[k][cut:], *pieces[k + 1 :]])
                    pieces[k:] = [pieces[k][:cut]]
                    return True
        return False

    def _decoded(self, size: int, pieces: list[bytes]) -> int:
        """Appends about `size` bytes, and says how many."""
        # Small reads keep what came before a fault, and so its line.
        first = len(pieces)
        try:
            while size > 0 and (piece := self._stream.read1(1 << 17)):  # type: ignore[attr-defined]
                size -= len(piece)
                utf8 = self._codec == "utf-8"
                pieces.append(piece if utf8 else self._decoder.decode(piece).encode())
            self._at_end = size > 0
            if self._at_end:
                self._decoder.decode(b"", final=True)
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
            line = sum(piece.count(b"\n") for piece in pieces)
            if isinstance(error, UnicodeError):
                message = f"here or soon after, this is not {self._codec} text; {_ENCODING_ADVICE}"
                raise RowError(line, message) from None
            raise RowError(line, f"the gzip data is truncated or damaged ({error})") from None
        return sum(map(len, pieces[first:]))
