"""Fixtures that every test file may use."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from gramian import _core

CHECKOUT = Path(__file__).resolve().parents[1]
NO_DATA = "no reference data"

os.environ["MPLBACKEND"] = "Agg"

settings.register_profile(
    "gramian",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("gramian")
# A shell's background jobs inherit an ignored SIGINT, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def lacks(path):
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    give_up(f"{NO_DATA} at {path}; see docs/installing.md#reference-data")


class ReferenceFolder:
    """Joins as a path does, and skips a test that names a file which is not there."""

    def __init__(self, path):
        self.path = path

    def __truediv__(self, name):
        path = self.path / name
        if not path.exists():
            lacks(path)
        return ReferenceFolder(path) if path.is_dir() else path


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets, which the repository does not carry."""
    folder = Path(os.environ.get("GRAMIAN_REFERENCE_DATA") or CHECKOUT.parent / "shared" / "data")
    if not folder.is_dir():
        lacks(folder)
    return ReferenceFolder(folder)


def pytest_unconfigure(config):
    """Unlike the hook for summaries, this one writes after pytest's own last line."""
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        count = sum(NO_DATA in str(test.longrepr) for test in terminal.stats.get("skipped", []))
        if count:
            terminal.write_line(
                f"{count} tests were skipped for want of reference data: download it as "
                "docs/installing.md#reference-data says, and set GRAMIAN_REFERENCE_DATA."
            )


@pytest.fixture(params=_core.simd_targets())
def simd(request):
    """Run the test once on each SIMD target that this machine has."""
    before = _core.simd_target()
    _core.set_simd_target(request.param)
    yield request.param
    _core.set_simd_target(before)


@pytest.fixture
def long_floats():
    """For code in formulas on integers past 2**53, which is refused on Windows and Apple's Arm."""
    if np.finfo(np.longdouble).nmant < 63:
        pytest.skip("needs a long double that is wider than a double")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
