"""Writes a file so that it is at every moment either the old one or the whole new one."""

import errno
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` when the block ends, and vanishes if the block raises.

    As with `open`, a link is followed and a read-only file is refused. On POSIX the permissions are
    kept, and so are the owner and the group, as far as the caller may give a file to them.
    """
    path = os.fspath(path)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    # A pipe or a device must not be replaced.
    if old is not None and not stat.S_ISREG(old.st_mode):
        with open(path, "wb") as file:
            yield file
        return
    if old is not None and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".gramian-{os.urandom(8).hex()}.tmp")
    permissions = 0o666 if old is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, how: os.open(name, how, permissions)) as file:
            yield file
            file.flush()
            if old is not None:
                _inherit(file.fileno(), old)
            os.fsync(file.fileno())
        _replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:
            raise OSError(error.errno, error.strerror, path) from None
        raise
    _sync_folder(folder)


def _replace(draft: str, target: str) -> None:
    """Windows refuses while a reader or a virus scanner has either file open: wait a second."""
    for _ in range(50 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(0.02)
    os.replace(draft, target)


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """Only root can give a file away, but its owner can give it to any group of theirs."""
    if sys.platform == "win32":  # A new file takes its folder's access rules.
        return
    for owner, group in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))  # Last, as a change of owner clears some.


def _sync_folder(folder: str) -> None:
    """Make a rename outlast a power cut, on the file systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
