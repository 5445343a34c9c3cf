"""The memory that a fit takes beyond its input, which should not grow with the rows."""

import pytest

from harness import peak_extra_megabytes

SETUP = """
rng = np.random.default_rng(0)
n = {rows}
y = rng.random(n, np.float32)
{make}
"""
# Overlapping rows give a full-rank X that would not fit in memory if it were stored.
LAGS = "X = np.lib.stride_tricks.sliding_window_view(rng.random(n + {0} - 1), {0})"
FRAME = "import {0}; X = {0}.DataFrame({{name: rng.random(n) for name in 'abcd'}})"

CASES = {
    "1e7 x 1": (10**7, "X = rng.random(n)"),
    "1e8 x 1": (10**8, "X = rng.random(n)"),
    "1e7 x 10": (10**7, "X = rng.random((n, 10))"),
    "1e8 x 10, overlapping rows": (10**8, LAGS.format(10)),
    "1e7 x 200, overlapping rows": (10**7, LAGS.format(200)),
    "1e7 x 4, byte-swapped integers": (10**7, "X = rng.integers(0, 99, (n, 4)).astype('>i4')"),
    "1e7 x 4, masked": (10**7, "X = np.ma.masked_less(rng.random((n, 4)), 0.01)"),
    "1e7 x 4, pandas": (10**7, FRAME.format("pandas")),
    "1e7 x 4, Polars": (10**7, FRAME.format("polars")),
}


@pytest.mark.parametrize("case", CASES)
def test_peak_memory(bench, case):
    rows, make = CASES[case]
    setup = SETUP.format(rows=rows, make=make)
    megabytes = peak_extra_megabytes(setup, "gm.fit(X, y, missing='drop').bse")
    bench.limit(f"extra memory, {case}", megabytes, 32, "MB")
