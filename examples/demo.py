"""Fit five million rows of strongly correlated columns, and show the result and the time."""

import time

import numpy as np

import gramian as gm

ROWS = 5_000_000
SLOPES = [1.5, -2.0, 0.25, 3.0, -1.0, 0.5]


def main() -> None:
    # Six sensors read one temperature, each with a little noise of its own.
    rng = np.random.default_rng(0)
    X = rng.normal(0, 0.1, (ROWS, len(SLOPES)))
    X += rng.normal(20, 5, (ROWS, 1))
    y = 4 + X @ SLOPES + rng.normal(0, 0.5, ROWS)

    start = time.perf_counter()
    fit = gm.fit(X, y)
    errors = fit.bse
    seconds = time.perf_counter() - start

    print(f"{ROWS:,} rows of {len(SLOPES)} columns, with correlations of {fit.corr[0, 1]:.4f}")
    print(f"{'':10}{'truth':>8}{'estimate':>10}{'error':>8}")
    for name, truth, found, error in zip(fit.names, [4, *SLOPES], fit.params, errors, strict=True):
        print(f"{name:10}{truth:8.2f}{found:10.4f}{error:8.4f}")
    print(f"R² {fit.rsquared:.4f}")
    print(f"{(X.nbytes + y.nbytes) / 1e6:.0f} MB fitted in {seconds * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
