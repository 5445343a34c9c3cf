"""Collect the benchmarks' results, and store and print them at the end of the run."""

import os
import platform
import tempfile
from importlib import metadata
from pathlib import Path

import pytest
from cpuinfo import get_cpu_info

import results
import tables
from gramian import _core
from harness import Bench

RESULTS = pytest.StashKey[dict[str, results.Result]]()
PACKAGES = ["numpy", "scipy", "pandas", "pyarrow", "polars", "dask", "scikit-learn", "statsmodels"]
PACKAGES += ["scikit-learn-intelex", "polars-ds", "polars-reg", "pyfixest", "duckdb", "river"]


def pytest_configure(config):
    config.addinivalue_line("markers", "small: a benchmark's run on its small input")
    # Real columns can be collinear, and a single epoch of SGD is not meant to converge.
    config.addinivalue_line("filterwarnings", "ignore::gramian.RankWarning")
    config.addinivalue_line("filterwarnings", "ignore::gramian.ConvergenceWarning")


@pytest.fixture
def record(request):
    """Keep a result under the name of the test that measured it."""
    kept = request.config.stash.setdefault(RESULTS, {})
    return lambda result: kept.update({request.node.nodeid: result})


@pytest.fixture
def bench(record, rows, request):
    return Bench(record, rows, small=request.node.get_closest_marker("small") is not None)


@pytest.fixture
def folder():
    """Unlike `tmp_path`, it leaves no large files behind."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def version(package):
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{package} not installed"


def describe_machine():
    cpu = get_cpu_info().get("brand_raw", platform.machine())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return [
        f"Hardware: {cpu}, {cores} cores, {_core.simd_target()} kernels, {platform.system()}",
        f"Versions: Python {platform.python_version()}, {', '.join(map(version, PACKAGES))}",
    ]


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    """A whole run replaces the stored results. A part replaces its own, where they stand."""
    measured = config.stash.get(RESULTS, {})
    if not measured:
        return
    whole = "deselected" not in terminalreporter.stats and all(map(os.path.isdir, config.args))
    earlier = results.load()[0] if results.STORE.exists() and not whole else {}
    machine = describe_machine()
    results.save(earlier | measured, machine)
    terminalreporter.section("results")
    terminalreporter.write_line(tables.everything(measured.values(), machine))
