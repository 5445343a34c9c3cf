"""A table for the tests of sources."""

import numpy as np
import pandas as pd


def orders(rows=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "city": rng.choice(["Oslo", "Rome", "A/B"], rows),
            "status": rng.choice(["ok", "a|b"], rows),
            "year": rng.integers(2022, 2025, rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
            "w": rng.integers(1, 4, rows),
        }
    )
    return table.assign(y=2 * table.x + (table.city == "Oslo") + rng.normal(size=rows))
