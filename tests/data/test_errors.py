"""Input that has no answer gets an error that names the cause."""

import numpy as np
import pytest

import gramian as gm
from synthetic import problem

x, y = np.array([0.0, 1, 2, 4, 7]), np.array([1.0, 3, 4, 9, 16])


def mentions(*patterns):
    return "(?si)" + "".join(f"(?=.*(?:{pattern}))" for pattern in patterns)


class DeviceArray:
    """What CuPy and PyTorch show of an array on a GPU."""

    shape, ndim, dtype = (5,), 1, np.dtype(float)

    @property
    def __cuda_array_interface__(self):
        return {"shape": self.shape, "typestr": "<f8", "data": (0, False), "version": 3}

    def __dlpack_device__(self):
        return 2, 0

    def __array__(self, dtype=None, copy=None):
        raise TypeError("implicit conversion is not allowed")


BAD_DATA = {
    "no rows": (np.empty((0, 2)), np.empty(0), ["rows|empty"]),
    "empty lists": ([], [], ["rows|empty"]),
    "lengths differ": (np.ones((7, 2)), y, ["7", "5"]),
    "transposed": (np.ones((2, 5)), y, ["2", "5"]),
    "3-D X": (np.ones((5, 2, 3)), y, [r"\(5, 2, 3\)"]),
    "3-D y": (x, np.ones((5, 2, 3)), [r"\(5, 2, 3\)"]),
    "scalars": (1.0, 2.0, ["dimension|scalar|shape"]),
    "no targets": (x, np.empty((5, 0)), ["column|target"]),
    "complex X": (x + 0j, y, ["complex"]),
    "complex y": (x, y + 1j, ["complex"]),
    "text": (x.astype(str), y, ["text|str"]),
    "text in objects": (np.array([0, 1, "2", 4, 7], object), y, ["text|str|object"]),
    "ragged rows": ([[1, 2], [3]], [1, 2], ["shape|length"]),
    "on a GPU": (DeviceArray(), y, ["GPU"]),
    "too wide": (np.broadcast_to(1.0, (5, 10_001)), y, ["10,?001", "SGD", "transpos"]),
    "far too wide": (np.broadcast_to(1.0, (5, 10**9)), y, ["SGD", "transpos"]),
    "too many targets": (x, np.broadcast_to(1.0, (5, 10**6)), ["10,?000"]),
}


@pytest.mark.parametrize("case", BAD_DATA)
def test_bad_data(case):
    X, targets, words = BAD_DATA[case]
    with pytest.raises((ValueError, TypeError), match=mentions(*words)):
        gm.fit(X, targets)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": [1, 1, 1, -1, 1]}, ["negative", "row 3"]),
        ({"weights": [1, 1, 1, -1, 1], "missing": "drop"}, ["negative"]),
        ({"weights": np.zeros(5)}, ["weight|rows"]),
        ({"weights": np.ones(4)}, ["weights", "4", "5"]),
        ({"weights": np.ones((5, 2))}, ["weights"]),
        ({"weights": np.ones(5, complex)}, ["complex"]),
        ({"weight_kind": "counts"}, ["precision", "frequency"]),
        ({"missing": "ignore"}, ["raise", "drop"]),
        ({"time_unit": "fortnight"}, ["second", "day"]),
        ({"ridge": -1.0}, ["ridge"]),
        ({"ridge": np.nan}, ["ridge"]),
        ({"ridge": np.inf}, ["ridge"]),
        ({"threads": -2}, ["threads"]),
    ],
    ids=lambda value: "-".join(value),
)
@pytest.mark.parametrize("degree", [None, 2])
def test_bad_options(degree, options, words):
    with pytest.raises((ValueError, TypeError), match=mentions(*words)):
        gm.polyfit(x, y, degree, **options) if degree else gm.fit(x, y, **options)


@pytest.mark.parametrize("columns", [1, 4, 20])
def test_one_negative_weight_among_many(simd, rng, columns):
    weights = np.ones(100_003)
    weights[77_777] = -1e-9
    with pytest.raises(ValueError, match=mentions("negative", "row 77777")):
        gm.fit(*problem(rng, len(weights), columns), weights=weights)


@pytest.mark.parametrize("alpha", [-0.1, 1.5, 95, np.nan])
def test_a_confidence_level_outside_0_to_1(alpha):
    with pytest.raises(ValueError, match="alpha"):
        gm.fit(x, y).conf_int(alpha)
