"""Give benchmarks the `bench` fixture (see harness.py) and print their table at the end."""

import os
import platform
from contextlib import suppress
from importlib import metadata

import numpy as np
import pytest
from cpuinfo import get_cpu_info

import results
from gramian import _core
from harness import Bench

ROWS = pytest.StashKey[list[results.Row]]()
PACKAGES = ["gramian", "numpy", "scipy", "scikit-learn", "scikit-learn-intelex", "statsmodels"]
PACKAGES += ["pandas", "polars", "polars-ds"]


@pytest.fixture
def bench(benchmark, request):
    yield Bench(benchmark, request.config.stash.setdefault(ROWS, []))
    # A test may add only limits; pytest-benchmark would warn that it was given nothing to time.
    benchmark.skipped = benchmark.stats is None


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def describe_machine():
    cpu = get_cpu_info().get("brand_raw", platform.machine())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = [f"Python {platform.python_version()}"]
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return [
        f"Hardware: {cpu}, {cores} cores, {_core.simd_target()} kernels, {platform.system()}",
        f"Versions: {', '.join(versions)}",
    ]


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(ROWS, []):
        machine = describe_machine()
        results.save(rows, machine)
        terminalreporter.section("gramian beside its peers")
        terminalreporter.write_line(results.markdown(rows, machine))
