"""Errors and warnings, as single lines on standard error."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from gramian._base.text import printable

# Keywords that messages name, and that are options here.
_KEYWORD = re.compile(
    r"(?<= )(sep|decimal|encoding|na|header|dayfirst|nrows|sheet|cluster|lags|cov)=(\S?)"
)


@contextmanager
def reporting() -> Iterator[None]:
    """Turn whatever ends a command into one line and an exit status."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except (ValueError, TypeError, ImportError) as error:
        _fail(error, 1)
    except OSError as error:
        if _is_closed_pipe(error):
            _discard_output()
            sys.exit(141)
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except MemoryError:
        _fail("out of memory", 1)
    except Exception as error:
        if not hasattr(error, "format_message"):  # Click's errors, though it may be missing.
            raise
        _fail(f"{error.format_message()} See gramian --help.", 2)


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to one as an invalid argument."""
    invalid = error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and invalid)


def _discard_output() -> None:
    """Python would try again at exit to write what is left, and end with a message of its own."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: Any, status: int) -> NoReturn:
    say(str(message))
    sys.exit(status)


def say(message: str) -> None:
    def as_option(match: re.Match[str]) -> str:
        return f"--{match[1]}{' ' * (match[2] not in ',;:.')}{match[2]}"

    print("gramian:", printable(_KEYWORD.sub(as_option, message)), file=sys.stderr)
