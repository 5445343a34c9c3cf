"""Fit twenty million noisy rows, and show the result and the time that it took."""

import time

import numpy as np

import gramian as gm


def main() -> None:
    rng = np.random.default_rng(0)
    X = rng.random((20_000_000, 3))
    y = 4 + X @ [1.5, -2.0, 0.25] + rng.normal(0, 0.5, len(X))

    start = time.perf_counter()
    fit = gm.fit(X, y)
    seconds = time.perf_counter() - start

    print("The truth: y = 4 + 1.5 x1 - 2 x2 + 0.25 x3")
    print(fit)
    print("Standard errors:", ", ".join(f"{error:.2g}" for error in fit.bse))
    print(f"{(X.nbytes + y.nbytes) / 1e6:.0f} MB fitted in {seconds * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
