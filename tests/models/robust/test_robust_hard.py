"""Robust fits of awkward data, and their refusals."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gramian as gm
from outliers import METHODS, SAMPLING, clean
from processes import run_python, sanitized

every_method = pytest.mark.parametrize("method", METHODS)
small_and_large = pytest.mark.parametrize("rows", [50, 20_000])
STEPS = np.arange(8)


def test_the_default_threshold_of_ransac_comes_from_the_residuals():
    x = np.arange(20)
    fit = gm.fit_robust(x, 10 * x + 40 * (x >= 17), "ransac")
    assert list(fit.params) == [0, 10]
    assert fit.inliers.sum() == 17


@every_method
def test_an_exact_fit_has_no_scale(method, simd):
    fit = gm.fit_robust(STEPS, np.where(STEPS < 7, 2 * STEPS + 1, 500), method)
    assert list(fit.params) == [1, 2]
    assert (fit.scale, fit.converged) == (0, True)
    assert list(fit.weights) == list(fit.inliers) == [1] * 7 + [0]
    assert list(fit.bse) == [0, 0]


@every_method
@small_and_large
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_makes_no_outliers(rng, method, rows, dtype):
    X = rng.normal(3, 1, size=(rows, 3))
    y = 0.1 + X @ [0.7, -1.3, 0.01]
    y[::10] += 1
    fit = gm.fit_robust(X.astype(dtype), y.astype(dtype), method)
    assert fit.scale == 0
    np.testing.assert_array_equal(fit.inliers, np.arange(rows) % 10 > 0)


@every_method
def test_an_exact_line_over_many_magnitudes_has_no_outliers(method):
    x = np.geomspace(1, 1e9, 200)
    assert gm.fit_robust(x, 0.3 * x + 0.1, method).inliers.all()


@every_method
def test_a_constant_target(method):
    fit = gm.fit_robust(STEPS, [0.1] * 8, method)
    assert list(fit.params) == [0.1, 0]
    assert fit.inliers.all()


@every_method
@small_and_large
@pytest.mark.parametrize(
    ("origin", "step", "unit"),
    [
        (1.7e9, 1, 1),
        (1.7e15, 1, 1),
        (1_700_000_000_000_000_000, 100, 100),
        (np.datetime64("2024-01-01", "ns"), np.timedelta64(1, "ms"), 1e-3),
    ],
)
def test_timestamps_change_nothing(rng, method, rows, origin, step, unit):
    i = np.arange(rows)
    y = 2 * i + 1 + rng.normal(0, 0.1, rows) + 50 * (i % 7 == 0)
    near, far = gm.fit_robust(i, y, method), gm.fit_robust(origin + step * i, y, method)
    assert far.coef[0] * unit == pytest.approx(near.coef[0], rel=1e-9)
    assert far.scale == pytest.approx(near.scale, rel=1e-6)
    np.testing.assert_array_equal(far.inliers, near.inliers)


@every_method
def test_an_own_constant_beside_a_large_offset(method):
    i = np.arange(30)
    X = np.column_stack([np.ones(30), 1.7e15 + i])
    fit = gm.fit_robust(X, 2 * i + 1 + 99 * (i % 9 == 4), method, intercept=False)
    assert fit.coef[1] == pytest.approx(2, rel=1e-12)
    assert fit.n_outliers == 3


@every_method
@small_and_large
@pytest.mark.parametrize("gain", [1e-100, 1e100])
def test_units_change_nothing(rng, method, rows, gain):
    X, y, _ = clean(rng, rows, 2)
    y[::6] += 30
    plain, scaled = gm.fit_robust(X, y, method), gm.fit_robust(X * [1, gain], y * gain, method)
    np.testing.assert_allclose(scaled.params / [gain, gain, 1], plain.params, rtol=1e-6)
    np.testing.assert_allclose(scaled.bse / [gain, gain, 1], plain.bse, rtol=1e-6)


@every_method
@small_and_large
@pytest.mark.parametrize("size", [1e30, 1e100, -1e300])
def test_how_far_an_outlier_lies_is_of_no_account(rng, method, rows, size):
    X, y, _ = clean(rng, rows, 2)
    first = np.arange(rows) < rows // 5
    near = gm.fit_robust(X, np.where(first, np.sign(size) * 1e4, y), method)
    far = gm.fit_robust(X, np.where(first, size, y), method)
    np.testing.assert_allclose(far.params, near.params, atol=1e-6)
    assert not far.inliers[first].any()


@pytest.mark.parametrize("method", SAMPLING)
@small_and_large
@pytest.mark.parametrize("degree", [None, 4])
def test_gross_predictors(rng, method, rows, degree):
    x = rng.uniform(-1, 1, rows)
    y = 1 + 2 * x + rng.normal(0, 0.01, rows)
    x[: rows // 10], y[: rows // 20] = 1e100, 1e100
    fit = gm.fit_robust(x, y, method, degree=degree)
    np.testing.assert_allclose(fit.predict([-0.5, 0.5]), [0, 2], atol=0.02)
    assert not fit.inliers[: rows // 10].any()


@every_method
def test_a_gross_outlier_in_the_base_category_is_no_exact_fit(rng, method):
    group = np.arange(90) % 3
    y = 5.0 * group + rng.normal(0, 0.1, 90)
    y[[0, 3, 6]] = 1e100
    for seed in range(10):
        fit = gm.fit_robust(group[:, None] == [1, 2], y, method, seed=seed)
        np.testing.assert_allclose(fit.params, [0, 5, 10], atol=0.15)


@every_method
@small_and_large
def test_columns_collinear_up_to_their_rounding_make_no_exact_fit(rng, method, rows):
    pair = rng.normal(size=(rows, 2)).astype(np.float32)
    X, y = np.column_stack([pair, 1.1 * pair.sum(1)]), pair[:, 0] + rng.normal(0, 0.1, rows)
    with pytest.warns(gm.RankWarning):
        fit = gm.fit_robust(X, y, method)
    assert np.std(fit.predict(X) - pair[:, 0]) < 0.06
    assert 0.05 < fit.scale < 0.15


@every_method
@small_and_large
def test_a_majority_of_zero_rows_gives_the_exact_line_or_an_error(rng, method, rows):
    x = rng.normal(size=rows) * (np.arange(rows) % 5 < 2)
    assert gm.fit_robust(x, 2 * x, method).params == pytest.approx([0, 2])
    with pytest.raises(ValueError, match="leave a coefficient undetermined"):
        gm.fit_robust(x, x * rng.normal(2, 0.01, rows), method)


@every_method
@pytest.mark.parametrize("rows", [400, 100_000])
@pytest.mark.parametrize("rare", [[0], [1, 2, 3], [0, 3]])
def test_rare_categories_get_their_coefficients(rng, method, rows, rare):
    group = rng.choice(np.setdiff1d(np.arange(6), rare), rows)
    group[: 10 * len(rare)] = np.repeat(rare, 10)
    x = rng.normal(size=rows)
    y = 2 * x + 20 * group + rng.normal(0, 0.1, rows)
    y[::10] += 3 if method in ("huber", "bisquare") else 500
    X = np.column_stack([x, group[:, None] == np.arange(1, 6)])
    for seed in range(3):
        fit = gm.fit_robust(X, y, method, seed=seed)
        np.testing.assert_allclose(fit.params, [0, 2, 20, 40, 60, 80, 100], atol=0.2)


@pytest.mark.parametrize("method", SAMPLING)
def test_a_line_keeps_the_smaller_of_two_groups(method):
    """The larger holds h rows by itself, so the objective is the same for any slope."""
    y = np.repeat([-2, -1, 0, 1, 2, 19, 20, 21, 1e12], [3, 10, 11, 3, 1, 3, 5, 3, 1])
    for seed in range(10):
        fit = gm.fit_robust(np.arange(40) >= 28, y, method, seed=seed)
        np.testing.assert_allclose(fit.predict([0, 1]), [-0.4, 20], atol=0.2)


@pytest.mark.parametrize("method", SAMPLING)
def test_a_category_whose_rows_disagree_follows_one_of_them(rng, method):
    group = np.concatenate([np.zeros(100), np.repeat(np.arange(1, 13), 2)])
    y = rng.normal(size=124) + 30 * (group > 0) + 40 * (group > 0) * (np.arange(124) % 2)
    for seed in range(10):
        fit = gm.fit_robust(group[:, None] == np.arange(1, 13), y, method, seed=seed)
        assert fit.inliers[100:].sum() == 12


def test_a_category_that_bisquare_rejects_has_no_standard_error(rng):
    X, y = np.column_stack([rng.normal(size=500), np.arange(500) < 2]), rng.normal(size=500)
    y[:2] = 30, 70
    with pytest.warns(gm.RankWarning, match="'x2'"):
        fit = gm.fit_robust(X, y, "bisquare")
    rest = gm.fit_robust(X[2:, 0], y[2:], "bisquare")
    np.testing.assert_allclose(fit.bse, [*rest.bse, np.nan], rtol=0.05)


def test_huber_reaches_a_categorys_median_though_its_scale_reaches_zero_first(rng):
    flag = np.arange(300) < 44
    for _ in range(20):
        y = -3 * flag + 1000 * (rng.random(300) < 0.15)
        fit = gm.fit_robust(flag, y, "huber", weights=10 ** rng.uniform(-2, 2, 300))
        np.testing.assert_allclose(fit.params, [0, -3], atol=1e-9)


@every_method
@small_and_large
def test_collinear_columns_get_the_least_norm_and_a_warning(rng, method, rows):
    flag, x = np.arange(rows) % 2, rng.normal(size=rows)
    y = 10 + 2 * flag + 3 * x + rng.normal(0, 0.01, rows)
    y[::9] += 50
    with pytest.warns(gm.RankWarning, match="'x1', 'x2', 'x4'"):
        fit = gm.fit_robust(np.column_stack([flag, 1 - flag, x, np.ones(rows)]), y, method)
    np.testing.assert_allclose(fit.params, [11, 1, -1, 3, 0], atol=0.01)
    assert list(np.isnan(fit.bse)) == [True, True, True, False, True]


@every_method
@small_and_large
def test_dropped_and_weightless_rows_are_absent(rng, method, rows):
    X, y, _ = clean(rng, rows, 2)
    y[::7] += 30
    kept = rng.random(rows) < 0.7
    whole = gm.fit_robust(X[kept], y[kept], method)
    dropped = gm.fit_robust(X, np.where(kept, y, np.nan), method, missing="drop")
    masked = gm.fit_robust(X, np.ma.array(y, mask=~kept), method, missing="drop")
    assert dropped.n_dropped == masked.n_dropped == rows - kept.sum()
    weightless = gm.fit_robust(X, np.where(kept, y, 1e200), method, weights=kept)
    for fit in (dropped, masked, weightless):
        np.testing.assert_allclose(fit.params, whole.params, rtol=1e-7)
        np.testing.assert_allclose(fit.bse, whole.bse, rtol=1e-6)
        np.testing.assert_array_equal(fit.inliers[kept], whole.inliers)
        np.testing.assert_array_equal(fit.outliers[kept], ~whole.inliers)
        assert fit.nobs == whole.nobs
        assert not (fit.inliers | fit.outliers | (fit.weights != 0))[~kept].any()


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "g", "i1", "u8"])
def test_any_dtype_and_layout(rng, dtype):
    X = rng.integers(0, 100, (8000, 2))
    y = X @ [1, 2] + rng.normal(size=8000) + 90 * (np.arange(8000) % 5 == 0)
    strided = np.asfortranarray(X.astype(dtype))[::-2]
    expected = gm.fit_robust(X[::-2] * 1.0, y[::-2]).params
    np.testing.assert_allclose(gm.fit_robust(strided, y[::-2]).params, expected, atol=1e-8)


def test_tables_keep_their_names_and_fits_pickle(rng):
    frame = pd.DataFrame({"area": rng.normal(size=3000), "lift": rng.random(3000) < 0.5})
    y = frame @ np.array([2.0, 5.0]) + rng.normal(size=3000)
    pieces = [pa.Table.from_pandas(frame[k : k + 999], preserve_index=False) for k in (0, 999)]
    fit = gm.fit_robust(frame[:1998], y[:1998].astype(float))
    arrow = gm.fit_robust(pa.concat_tables(pieces), y[:1998].to_numpy(float))
    copy = pickle.loads(pickle.dumps(arrow))
    assert copy.names == ("const", "area", "lift")
    np.testing.assert_allclose(copy.predict(frame[["lift", "area"]]), fit.predict(frame))
    with pytest.raises(ValueError, match="read-only"):
        copy.inliers[0] = False


@every_method
def test_a_location_alone_and_the_fewest_rows(method):
    location = gm.fit_robust(np.empty((7, 0)), [4.9, 5, 5.1, 5.05, 4.95, 5, 90], method)
    assert location.intercept == pytest.approx(5, abs=0.05)
    assert gm.fit_robust([0, 1, 2], [1, 3, 5], method).params == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([], [], {}, "no rows"),
        ([1, 2], [1, 2], {}, "too few rows.* 2 parameters"),
        ([1, 2, 3], [1, 2, np.nan], {"missing": "drop"}, "has 2 that are complete"),
        (STEPS, STEPS, {"degree": 7}, "too few rows.* 8 parameters"),
        (STEPS, np.where(STEPS == 5, np.nan, 1), {}, "missing value .* at row 5"),
        (np.where(STEPS == 6, np.inf, 1), STEPS, {}, "infinite value at row 6"),
        (STEPS, STEPS, {"weights": 3 - STEPS}, "negative value at row 4"),
        (STEPS, STEPS, {"method": "lad"}, "method must be one of"),
        (STEPS, STEPS, {"threshold": 1}, "threshold is for the methods"),
        (STEPS, STEPS, {"method": "ransac", "threshold": 0}, "must be positive"),
        (STEPS, STEPS, {"method": "ransac", "h": 5}, "h is for the methods"),
        (STEPS, STEPS, {"method": "lts", "h": 2}, "h must be from 3 to 8"),
        (STEPS, STEPS, {"method": "lmeds", "h": 9}, "h must be from 3 to 8"),
        (STEPS, STEPS, {"seed": -1}, "seed must be at least 0"),
        (np.eye(8, 2), STEPS, {"degree": 2}, r"one column.*\(8, 2\)"),
        (STEPS, np.eye(8, 2), {}, "takes one target"),
    ],
)
def test_refusals(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        gm.fit_robust(X, y, **options)


@small_and_large
@pytest.mark.parametrize("method", ["ransac", "lts"])
def test_no_consensus_is_an_error(rng, rows, method):
    X, y, _ = clean(rng, rows, 3)
    with pytest.raises(ValueError, match="no fit found"):
        gm.fit_robust(X, y, method, threshold=1e-9)


@pytest.mark.skipif(sanitized, reason="a sanitized kernel is many times slower")
@pytest.mark.parametrize(("rows", "columns"), [(3_000_000, 300), (20_000, 600)])
def test_ctrl_c_is_answered_within_a_second(rows, columns):
    (delay,) = run_python(f"""
        import signal, threading, time
        import numpy as np
        import gramian as gm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        series = np.random.default_rng(0).normal(size={rows + columns})
        X = np.lib.stride_tricks.sliding_window_view(series[:-1], {columns})
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        start = time.perf_counter()
        try:
            gm.fit_robust(X, series[{columns}:])
        except KeyboardInterrupt:
            print(time.perf_counter() - start - 0.5)
    """)
    assert float(delay) < 1


def test_ransac_never_refuses_its_own_threshold():
    rows = [53, 5, 9, 4, 40, 2, 19, 9, 34, 25, 0, 3, 0, 16, 32, 16, 4, 32, 40, 0, 1, 0]
    X = np.array(rows)[:, None] >> np.arange(5, -1, -1) & 1
    y = np.zeros(22)
    y[[1, 5, 6, 12, 13, 19, 20, 21]] = 1000, 0.203, 0.239, 1.182, 0.2, 0.186, 0.549, 0.225
    for seed in range(40):
        assert gm.fit_robust(X, y, "ransac", seed=seed).inliers.sum() >= 11


def test_lmeds_leaves_no_coefficient_of_repeated_rows_undetermined(rng):
    """Minimax steps are free to carry the plane away from all the rows of the rarer points."""
    points = np.repeat(np.arange(8), [5, 2, 2, 6, 3, 1, 2, 1])
    y = [-6, -3, -3, -2, 995, -4, 996, 3, 3, 0, 0, 1, 1, 1, 2, 4, 4, 4, 0, -6, -5, 8]
    for seed in range(40):
        fit = gm.fit_robust(rng.normal(size=(8, 6))[points], y, "lmeds", seed=seed)
        assert np.isfinite(fit.bse).all()
