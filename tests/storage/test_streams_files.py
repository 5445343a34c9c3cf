"""Saved states come back bit for bit, and no accident turns one into a wrong fit."""

import copy
import hashlib
import json
import os
import pickle
import stat
import struct
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gramian as gm
from feeding import bits, by_row
from gramian._base.atomic import atomic_write
from gramian._storage.container import Container
from processes import needs_posix
from reference import assert_params, exact_fit
from synthetic import problem

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "accumulator-v1.gramian"


def version_1_rows():
    """What the fixture was made of, with halflife=16, missing="drop" and time_unit="day"."""
    i = np.arange(41)
    X = {"when": np.datetime64("2024-01-01", "ns") + i * 86400 * 10**9, "größe": i * i % 11 / 4}
    y = np.where(i == 0, np.nan, 1 + 2 * i - 3 * X["größe"] + i % 3)
    return X, {"price": y}, 1 + i % 4


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.gramian"


def through_a_file(acc, path):
    acc.save(path)
    return gm.Accumulator.load(str(path))


COPIERS = [
    through_a_file,
    lambda acc, _: pickle.loads(pickle.dumps(acc)),
    lambda acc, _: pickle.loads(pickle.dumps(acc, 0)),
    lambda acc, _: copy.copy(acc),
    lambda acc, _: copy.deepcopy(acc),
]


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("options", [{}, {"halflife": 700.1, "intercept": False}])
def test_a_copy_has_the_same_bits_and_goes_on_alike(rng, path, copier, options):
    X, y = problem(rng, 6000, 3)
    acc = by_row(X[:3000], y[:3000], abs(y), **options)
    before, twin = bits(acc), copier(acc, path)
    assert bits(acc) == bits(twin) == before
    for each in (acc, twin):
        for row in zip(X[3000:], y[3000:], strict=True):
            each.add(*row)
    assert (bits(acc), acc.nobs, acc.fit().names) == (bits(twin), twin.nobs, twin.fit().names)


@pytest.mark.parametrize("copier", COPIERS)
def test_an_empty_accumulator_keeps_its_options(path, copier):
    twin = copier(gm.Accumulator(halflife=1, missing="drop"), path)
    assert twin.update([1, np.nan, 2], [1, 2, 3]).nobs == 1.25


def test_a_file_holds_no_row(rng, path):
    X, y = problem(rng, 500, 2)
    by_row(X, y, None).save(path)
    assert not any(value.tobytes() in path.read_bytes() for value in y)


def test_version_1_still_opens():
    acc, (X, y, weights) = gm.Accumulator.load(VERSION_1), version_1_rows()
    fit, share = acc.fit(), np.exp2(-np.arange(40)[::-1] / 16)
    days = np.datetime64("2024-01-01").astype(int) + np.arange(1, 41)
    exact = exact_fit({"a": days, "b": X["größe"][1:]}, y["price"][1:], weights=weights[1:] * share)
    assert_params(fit.params[0], exact)
    assert (fit.names, fit.n_dropped) == (("const", "when", "größe"), 1)
    assert acc.nobs == pytest.approx(share.sum())
    assert acc.update(X, y, weights).fit().n_dropped == 2


def test_the_layout_is_as_documented(path):
    gm.Accumulator.load(VERSION_1).save(path)
    data = path.read_bytes()
    assert data == VERSION_1.read_bytes()
    magic, version, length = struct.unpack_from("<8sII", data)
    assert (magic, version) == (b"\x89GRAMIAN", 1)
    assert data[-32:] == hashlib.sha256(data[:-32]).digest()
    arrays = json.loads(data[16 : 16 + length])["arrays"]
    assert arrays == [["weight", 3], ["mean", 6], ["cross", 12], ["rounding", 3]]
    words = np.frombuffer(data[16 + length : -32], "<f8")
    np.testing.assert_array_equal(words[3:6], gm.Accumulator.load(path).fit().mean)


def test_any_damage_is_found():
    data = VERSION_1.read_bytes()
    flipped = [data[:i] + bytes([data[i] ^ 4]) + data[i + 1 :] for i in range(len(data))]
    for damaged in [*flipped, *(data[:i] for i in range(len(data))), data + b"\0"]:
        with pytest.raises(ValueError, match=r"damaged|not a state"):
            Container.from_bytes(damaged, "it")


def test_foreign_and_newer_files(path):
    data = VERSION_1.read_bytes()
    for contents, message in [
        (pickle.dumps(gm.Accumulator()), "state.gramian' is not a state saved by gramian"),
        (data[:8] + b"\4" + data[9:], "version 4.*newer release"),
        (Container("other", {}).to_bytes(), "kind 'other'"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            gm.Accumulator.load(path)


def test_nonsense_under_a_valid_checksum(path):
    good = Container.load(VERSION_1)
    header, moments = good.state, good.state["moments"]
    for bad in [
        replace(good, state={"moments": moments}),
        replace(good, state=header | {"length": -1}),
        replace(good, state=header | {"count": -1}),
        replace(good, state=header | {"options": header["options"] | {"halflife": 10**400}}),
        replace(good, state=header | {"x": header["x"] | {"names": ["a"]}}),
        replace(good, state=header | {"moments": moments | {"terms": 9999}}),
        replace(good, state=header | {"moments": moments | {"mean": moments["mean"] * np.nan}}),
    ]:
        bad.save(path)
        with pytest.raises(ValueError, match="damaged"):
            gm.Accumulator.load(path)


@needs_posix
@pytest.mark.parametrize(
    ("accident", "status"),
    [
        ("os.fsync = lambda _: os.kill(os.getpid(), 9)", -9),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))", 1),
    ],
    ids=["killed", "no room"],
)
def test_an_accident_in_save_leaves_the_old_file(path, accident, status):
    path.write_bytes(b"old")
    code = f"import os, resource, gramian as gm\nacc = gm.Accumulator()\n{accident}\n"
    done = subprocess.run(
        [sys.executable, "-c", code + f"acc.save({str(path)!r})"], stderr=subprocess.PIPE
    )
    assert (done.returncode, path.read_bytes()) == (status, b"old")
    if status == 1:
        assert b"File too large" in done.stderr
        assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_reported_and_loses_no_row():
    acc = gm.Accumulator().update([0, 1], [1, 3])
    acc.add(2, 5)
    with pytest.raises(OSError, match="No space left"):
        acc.save("/dev/full")
    assert (acc.nobs, acc.fit().params.tolist()) == (3, [1, 2])


@needs_posix
def test_atomic_write_keeps_links_and_permissions(path):
    path.write_bytes(b"old")
    path.chmod(0o660)
    link = path.with_name("link")
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
        assert path.read_bytes() == b"old"
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o660)
    assert link.is_symlink()


def test_atomic_write_waits_for_a_reader_to_finish(path):
    """Windows cannot rename over an open file."""
    path.write_bytes(b"old")
    closing = threading.Timer(0.1, os.close, [os.open(path, os.O_RDONLY)])
    with atomic_write(path) as file:
        file.write(b"new")
        closing.start()
    closing.join()
    assert path.read_bytes() == b"new"


@needs_posix
def test_atomic_write_goes_through_a_pipe(path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        with atomic_write(path) as file:
            file.write(b"new")
        assert pipe.read() == b"new"


def test_errors_name_the_callers_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent[/\\]+state'"):
        gm.Accumulator().save(tmp_path / "absent" / "state")
    with pytest.raises(IsADirectoryError if os.name == "posix" else PermissionError):
        gm.Accumulator().save(tmp_path)
