"""What the examples share: reading image files, and showing or saving a figure."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

Floats = NDArray[np.float64]


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--figure", type=Path, help="save the figure here instead of showing it")
    return parser


def present(figure: Path | None) -> None:
    if figure:
        plt.savefig(figure, dpi=80)
    else:
        plt.show()


def sample(name: str) -> Path:
    """A picture that is installed with scikit-image."""
    try:
        import skimage
    except ImportError:
        raise SystemExit("the sample picture needs scikit-image; or name your own files") from None
    return Path(skimage.__file__).parent / "data" / name


def read(path: Path) -> tuple[Floats, Floats]:
    """Rows by columns by 1 or 3 channels, from 0 to 1; and each pixel's opacity."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except (OSError, Image.DecompressionBombError) as error:
        raise SystemExit(f"cannot read {path} as an image: {error}") from None
    if image.mode[0] in "IF":  # Grey, in 16 bits or more.
        values = np.asarray(image, float)[..., None]
        known = np.isfinite(values)
        values = np.where(known, values, 0)
        white = max(values.max(), 1 if image.mode == "F" else 65535)
        return values.clip(0) / white, known[..., 0].astype(float)
    grey = image.mode in ("1", "L", "LA")
    values = np.asarray(image.convert("LA" if grey else "RGBA")) / 255
    return values[..., :-1], values[..., -1]


def write(path: Path, values: Floats, opacity: Floats) -> None:
    """The reverse of `read`. An opaque grey PNG or TIFF gets 16 bits, and anything else 8."""
    if opacity.min() < 1:
        values = np.dstack([values, opacity])
    deep = values.shape[2] == 1 and path.suffix.lower() in (".png", ".tif", ".tiff")
    levels = np.round(values * (65535 if deep else 255)).astype(np.uint16 if deep else np.uint8)
    try:
        Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels).save(path)
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot write {path}: {error}") from None
