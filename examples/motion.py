"""Find the camera's affine motion between two frames, while something in them moves on its own."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from pictures import Floats, command_line, present, read, sample
from scipy import ndimage

import gramian as gm

BLOCK = 8  # Pixels along the side of a block, which gets one flow vector.
SMALLEST = 6 * BLOCK  # Of a frame's sides, and so of the pyramid's top.


def local_flow(first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
    """Each block's centre, small displacement and its precision (Lucas and Kanade, 1981).

    The change in brightness is regressed on the gradient; the intercept takes up any in exposure.
    """
    y, x = np.indices(first.shape)
    gradient = np.stack(list(np.gradient((first + second) / 2))[::-1], axis=-1).reshape(-1, 2)
    columns = first.shape[1] // BLOCK + 1
    block = (y // BLOCK * columns + x // BLOCK).ravel()
    fits = gm.fit_groups(gradient, (first - second).ravel(), by=block, missing="drop")
    good = fits.ok & (fits.nobs == BLOCK**2)
    centres = np.column_stack(np.divmod(fits.keys[good], columns)[::-1]) * BLOCK + (BLOCK - 1) / 2
    return centres, fits.params[good, 1:], 1 / ((fits.bse[good, 1:] ** 2).sum(axis=1) + 1e-4)


def estimate(first: Floats, second: Floats) -> Floats:
    """The 3 x 3 matrix that takes (x, y, 1) in the first frame to the same spot in the second.

    NaN marks a pixel that is unknown.
    """
    first, second = ndimage.gaussian_filter(first, 1), ndimage.gaussian_filter(second, 1)
    motion = np.eye(3)
    if min(first.shape) >= 2 * SMALLEST:  # Flow sees a pixel or two; half the size doubles that.
        motion = estimate(first[::2, ::2], second[::2, ::2])
        motion[:2, 2] *= 2
    for _ in range(20):
        centres, flow, precision = local_flow(first, pull_back(second, motion))
        fit = gm.fit_robust(centres, flow, "lts", weights=precision)
        step = np.eye(3)
        step[:2] += np.column_stack([fit.coef, fit.intercept])
        motion = motion @ step
        if np.abs(fit.predict(centres)).max() < 0.01:
            break
    return motion


def pull_back(frame: Floats, motion: Floats) -> Floats:
    """The frame's value at motion @ (x, y, 1), for each pixel (x, y)."""
    by_rows = motion[[1, 0, 2]][:, [1, 0, 2]]
    return ndimage.affine_transform(frame, by_rows, order=1, cval=np.nan)


def grey(path: Path) -> Floats:
    values, opacity = read(path)
    return np.where(opacity > 0.5, values.mean(axis=2), np.nan)


def sample_frames() -> tuple[Floats, Floats, Floats]:
    """Two noisy frames, across which a cat moves its own way, and the camera's true motion."""
    scene, cat = grey(sample("camera.png")), grey(sample("chelsea.png"))[60:290:2, 100:380:2]
    truth = np.array([[1.01, -0.02, 6.3], [0.02, 1.005, -9.6], [0, 0, 1]])
    inside = np.s_[:470, :470]
    first, second = scene[inside].copy(), pull_back(scene, np.linalg.inv(truth))[inside]
    first[330:445, 40:180], second[318:433, 62:202] = cat, cat
    noise = np.random.default_rng(0).normal(0, 0.005, (2, *first.shape))
    return first + noise[0], second + noise[1], truth


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("frames", type=Path, nargs="*", help="two image files; default: a sample")
    arguments = parser.parse_args()
    if len(arguments.frames) not in (0, 2):
        parser.error("give two frames, or none")
    first, second, *truth = map(grey, arguments.frames) if arguments.frames else sample_frames()
    sizes = [f"{frame.shape[1]} x {frame.shape[0]}" for frame in (first, second)]
    if first.shape != second.shape:
        raise SystemExit(f"the frames must have one size, but are {sizes[0]} and {sizes[1]}")
    if min(first.shape) < SMALLEST:
        raise SystemExit(f"the frames must be at least {SMALLEST} pixels a side, not {sizes[0]}")
    try:
        motion = estimate(first, second)
    except ValueError as error:
        raise SystemExit(f"the frames share too little texture to be matched: {error}") from None

    for name, (a, b, c) in zip("xy", motion, strict=False):
        print(f"{name}' = {a:.6f} x {b:+.6f} y {c:+.3f}")
    x, y = np.meshgrid(*(np.linspace(0, side - 1, 12) for side in first.shape[::-1]))
    grid = np.stack([x.ravel(), y.ravel(), np.ones(x.size)])
    if truth:
        misses = (motion - truth[0]) @ grid
        print(f"The largest error is {np.linalg.norm(misses, axis=0).max():.3f} pixels.")

    _, axes = plt.subplots(1, 3, figsize=(10, 3.7), layout="constrained")
    axes[0].imshow(first, cmap="gray")
    arrows = {"angles": "xy", "scale_units": "xy", "scale": 0.5, "color": "C1"}
    axes[0].quiver(*grid[:2], *(motion @ grid - grid)[:2], **arrows)
    before, after = np.abs(second - first), np.abs(pull_back(second, motion) - first)
    for ax, difference in zip(axes[1:], (before, after), strict=True):
        ax.imshow(difference, cmap="gray_r", vmin=0, vmax=np.nanquantile(before, 0.98))
    titles = "the motion, drawn twice as long", "difference of the frames", "with the motion undone"
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, xticks=[], yticks=[])
    present(arguments.figure)


if __name__ == "__main__":
    main()
