"""The `gramian` command. Results go to standard output, and all else to standard error."""

import gc
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from gramian._base.errors import require
from gramian._cli.messages import reporting, say


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # An unbuffered stream, as PYTHONUNBUFFERED makes it, takes a short write for a whole one.
    sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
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
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            click = require("click", "tables")
            from gramian._cli.commands import gramian

            given = list(arguments) or ["--help"]
            # Click's own main would give a closed pipe and Ctrl-C other statuses.
            with suppress(click.exceptions.Exit), gramian.make_context("gramian", given) as context:
                gramian.invoke(context)
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
