"""A plugin for pytest that skips what Wine cannot run."""

import distributed
import pytest


def skip_cluster(self, *arguments, **keywords):
    pytest.skip("a Dask cluster hangs under Wine")


distributed.LocalCluster.__init__ = distributed.Client.__init__ = skip_cluster


def pytest_runtest_setup(item):
    if item.name == "test_the_container_does_not_matter[zoned]":
        pytest.skip("Arrow writes this test's CSV with the time zones of Windows, which Wine lacks")
