"""The ways an array's values can lie in memory. Each function keeps the values and the shape."""

import numpy as np


def every_third_row(array):
    return array.repeat(3, axis=0)[::3]


def every_other_column(array):
    return array.repeat(2, axis=-1)[..., ::2]


def inside_a_wider_array(array):
    return np.pad(array, 1, mode="edge")[(slice(1, -1),) * array.ndim]


def backwards(array):
    return np.flip(np.flip(array).copy())


def backwards_fortran(array):
    return np.asfortranarray(array[::-1])[::-1]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def record_field(array):
    """Strides that are no multiple of the item size."""
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def byte_swapped(array):
    return array.astype(array.dtype.newbyteorder())


def read_only(array):
    return np.broadcast_to(array, array.shape)


def nothing_masked(array):
    return np.ma.array(array, mask=np.zeros(array.shape, bool))


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    every_third_row,
    every_other_column,
    inside_a_wider_array,
    backwards,
    backwards_fortran,
    unaligned,
    record_field,
    byte_swapped,
    read_only,
    nothing_masked,
]
