"""A plugin for pytest that skips what Wine cannot run."""

import distributed
import pytest


def skip_cluster(self, *arguments, **keywords):
    pytest.skip("a Dask cluster hangs under Wine")


distributed.LocalCluster.__init__ = skip_cluster
