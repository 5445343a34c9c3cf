"""The worked applications against known truths, run as a user would run them."""

import importlib
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Run an example in an empty folder, and return the numbers that it prints."""
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "examples")
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments, "--figure", "figure.png"])
        importlib.import_module(name).main()
        assert Path("figure.png").stat().st_size > 0
        return [float(n) for n in re.findall(r"-?\d+\.\d+", capsys.readouterr().out)]

    yield run
    plt.close("all")


def test_the_trajectory_gives_gravity(run):
    robust, _, ordinary, _, truth = run("trajectory")[-5:]
    assert abs(robust - truth) < 0.1 < 5 < abs(ordinary - truth)


def test_the_samples(run):
    pytest.importorskip("skimage")
    darkest, brightest = run("lighting")
    assert darkest < 0.4 < 0.9 < brightest
    assert run("motion")[-1] < 0.1


@pytest.mark.parametrize("kind", ["grey", "16-bit", "colour", "alpha"])
def test_uneven_light_is_removed(run, rng, kind):
    y, x = np.mgrid[0:1:120j, 0:1:160j]
    light = 1 / (1 + 2 * (x - 0.7) ** 2 + (y - 0.4) ** 2)  # A lamp: no polynomial.
    ink = np.kron(rng.random((30, 40)) < 0.25, np.ones((4, 4))) > 0
    page = np.where(ink, 0.15, 0.9)[..., None] * (
        [1, 0.9, 0.7] if kind in ("colour", "alpha") else 1
    )
    lit = page * light[..., None]
    shown = x < (0.4 if kind == "alpha" else 2)
    if kind == "alpha":
        lit = np.dstack([lit * shown[..., None], shown])
        page *= light[shown].max()
    white, dtype = (65535, np.uint16) if kind == "16-bit" else (255, np.uint8)
    Image.fromarray(np.round(lit.squeeze() * white).astype(dtype)).save("page.png")

    run("lighting", "page.png", "--output", "even.png")
    with Image.open("even.png") as file:
        even = np.atleast_3d(file)
    even = even / np.iinfo(even.dtype).max
    assert even.shape == lit.shape
    assert np.abs(even[..., :3] - page)[shown].max() < 0.02
    assert kind != "alpha" or np.array_equal(even[..., 3], shown)


@pytest.mark.parametrize("kind", ["16-bit", "colour", "alpha"])
def test_motion_is_found_to_a_tenth_of_a_pixel(run, rng, kind):
    data, transform = (pytest.importorskip(f"skimage.{name}") for name in ("data", "transform"))
    scene = data.astronaut() / 255 if kind != "16-bit" else data.gravel()[..., None] / 255
    truth = transform.AffineTransform(scale=(1.02, 0.99), rotation=0.02, translation=(7.4, -11.2))
    to_scene = transform.AffineTransform(translation=(90, 60))
    thing = data.coffee()[100:220, 200:320, : scene.shape[2]] / 255  # A sixth of the frame.
    for name, view, corner in (("a", to_scene, 30), ("b", truth.inverse + to_scene, 44)):
        frame = transform.warp(scene, view, order=3, output_shape=(270, 330))
        frame[corner : corner + 120, 2 * corner : 2 * corner + 120] = thing
        frame = (frame * (0.95 if name == "b" else 1) + rng.normal(0, 0.004, frame.shape)).clip(
            0, 1
        )
        if kind == "alpha":
            frame = np.dstack([frame, np.ones(frame.shape[:2])])
            frame[200:, :100] = 0
        white, dtype = (65535, np.uint16) if kind == "16-bit" else (255, np.uint8)
        Image.fromarray(np.round(frame.squeeze() * white).astype(dtype)).save(f"{name}.png")

    found = np.reshape(run("motion", "a.png", "b.png"), (2, 3))
    corners = np.array([[0, 329, 0, 329], [0, 0, 269, 269], [1, 1, 1, 1]])
    assert np.linalg.norm((found - truth.params[:2]) @ corners, axis=0).max() < 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("motion", "flat.png", "tiny.png"), "one size, but are 90 x 70 and 3 x 2"),
        (("motion", "tiny.png", "tiny.png"), "at least 48 pixels"),
        (("motion", "flat.png", "flat.png"), "too little texture"),
        (("lighting", "tiny.png"), "too few opaque pixels"),
        (("lighting", "absent.png"), "cannot read absent.png"),
        (("lighting", "text.png"), "cannot read text.png"),
        (("lighting", "flat.png", "--output", "absent/even.png"), "cannot write"),
    ],
)
def test_bad_files_get_a_message(run, arguments, message):
    Image.new("P", (90, 70)).save("flat.png")
    Image.new("L", (3, 2)).save("tiny.png")
    Path("text.png").write_text("no picture")
    with pytest.raises(SystemExit, match=message):
        run(*arguments)
