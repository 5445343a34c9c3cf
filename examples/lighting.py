"""Even out the light on a page: fit a smooth surface to the paper alone, and divide by it."""

import math
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray
from pictures import Floats, command_line, present, read, sample, write

import gramian as gm

MOST_PIXELS = 300_000  # Of a larger picture, a regular grid of about so many is fitted.
BLACK = 1 / 1024  # Darker pixels have no useful logarithm.


def find_light(image: Floats, opacity: Floats, degree: int) -> tuple[Floats, NDArray[np.bool_]]:
    """The paper's brightness at each pixel and in each channel, and the grid's ignored pixels."""
    height, width, _ = image.shape
    step = math.ceil(math.sqrt(height * width / MOST_PIXELS))
    down, across = (legendre.legvander(np.linspace(-1, 1, n), degree) for n in (height, width))
    i, j = np.array([(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]).T
    terms = (down[::step, None, i] * across[None, ::step, j]).reshape(-1, len(i))

    # Light multiplies, so in logarithms ink is as far from paper in the shade as in the sun.
    logs = np.log(np.maximum(image[::step, ::step], BLACK)).reshape(len(terms), -1)
    opaque = opacity[::step, ::step] > 0.5
    paper = gm.fit_robust(terms[:, 1:], logs.mean(axis=1), weights=opaque.ravel())
    channels = gm.fit(terms[:, 1:], logs, weights=paper.weights)
    light = np.dstack([(down[:, i] * params) @ across[:, j].T for params in channels.params])
    return np.exp(light.clip(math.log(BLACK), 1)), opaque & (paper.weights == 0).reshape(
        opaque.shape
    )


def even_out(image: Floats, opacity: Floats, light: Floats) -> Floats:
    """The picture as it would be if all of it were lit as its brightest part is."""
    brightest = np.minimum(light[opacity > 0.5].max(axis=0), image.max(axis=(0, 1)))
    even: Floats = np.minimum(image / light * brightest, 1)
    return even


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("image", type=Path, nargs="?", help="default: a sample page")
    parser.add_argument("--output", type=Path, help="write the corrected image here")
    parser.add_argument("--degree", type=int, choices=range(1, 9), default=6, help="of the surface")
    arguments = parser.parse_args()
    image, opacity = read(arguments.image or sample("page.png"))
    try:
        light, ink = find_light(image, opacity, arguments.degree)
    except ValueError as error:
        raise SystemExit(f"the picture has too few opaque pixels: {error}") from None
    even = even_out(image, opacity, light)
    lit = light[opacity > 0.5]
    print(f"The light runs from {lit.min():.2f} to {lit.max():.2f}; {ink.mean():.0%} was ignored.")
    if arguments.output:
        write(arguments.output, even, opacity)

    panels = {"given": image, "light": light.clip(0, 1), "ignored": ~ink * 1.0, "corrected": even}
    _, axes = plt.subplots(2, 2, figsize=(9, 5), layout="constrained")
    for ax, (title, values) in zip(axes.flat, panels.items(), strict=True):
        ax.imshow(values, cmap="gray", vmin=0, vmax=1)
        ax.set(title=title, xticks=[], yticks=[])
    present(arguments.figure)


if __name__ == "__main__":
    main()
