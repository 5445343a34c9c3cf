"""Code that is run in an interpreter of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

sanitized = bool(os.environ.get("GRAMIAN_SANITIZED"))
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def run_python(code, **environment):
    """What a fresh interpreter prints, as words."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()
