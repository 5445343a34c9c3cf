"""The `gramian` command. Results go to standard output, and all else to standard error."""

import gc
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from gramian._errors import require
from gramian._text import printable

# Keywords that messages name, and that are options here.
_KEYWORD = re.compile(r"(?<= )(sep|decimal|encoding|na|header|dayfirst|cluster|lags|cov)=(\S?)")


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # On a small file, looking for cycles among the imported modules would outlast the fit.
    gc.disable()
    timer = threading.Timer(1, gc.enable)
    timer.daemon = True
    timer.start()
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """The exit status: 1 for a mistake in the data, and 2 for one in the command."""
    try:
        with reporting(), warnings.catch_warnings(action="default"):
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            require("typer", "tables")
            from gramian._cli.commands import app

            given = list(arguments) or ["--help"]
            return app(given, prog_name="gramian", standalone_mode=False) or 0
    except SystemExit as stop:
        return int(stop.code or 0)


@contextmanager
def reporting() -> Iterator[None]:
    """Turn whatever ends a command into one line and an exit status."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except (ValueError, TypeError, ImportError) as error:
        _fail(error, 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except MemoryError:
        _fail("out of memory", 1)
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export its errors' base.
            raise
        _fail(f"{error.format_message()} See gramian --help.", 2)


def _fail(message: Any, status: int) -> NoReturn:
    _say(str(message))
    sys.exit(status)


def _say(message: str) -> None:
    def as_option(match: re.Match[str]) -> str:
        return f"--{match[1]}{' ' * (match[2] not in ',;:.')}{match[2]}"

    print("gramian:", printable(_KEYWORD.sub(as_option, message)), file=sys.stderr)
