"""Measure gravity from the track of a thrown ball, though the tracker often loses it."""

import numpy as np
from pictures import Floats, command_line, present

import gramian as gm

GRAVITY = 9.81


def track(seed: int = 0) -> tuple[Floats, Floats]:
    """Times and heights. The tracker makes stray detections, and for a while follows a bird."""
    rng = np.random.default_rng(seed)
    time = np.arange(0, 3, 1 / 60)
    height = 1.8 + 15 * time - GRAVITY / 2 * time**2
    stray, bird = rng.random(time.size) < 0.15, time > 2.45
    height[stray] = rng.uniform(0, 18, stray.sum())
    height[bird] = 11 + 1.5 * time[bird]
    return time, height + rng.normal(0, 0.1, time.size)


def main() -> None:
    arguments = command_line(__doc__).parse_args()
    time, height = track()
    robust, ordinary = gm.fit_robust(time, height, degree=2), gm.polyfit(time, height, 2)
    print(robust)
    for name, fit in (("robust", robust), ("least squares", ordinary)):
        print(f"{name}: g = {-2 * fit.params[2]:.2f} ± {2 * fit.bse[2]:.2f} m/s²")
    print(f"truth: g = {GRAVITY} m/s²")
    robust.plot(time, height).set(xlabel="time (s)", ylabel="height (m)")
    present(arguments.figure)


if __name__ == "__main__":
    main()
