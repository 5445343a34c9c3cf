"""Robust fits against statsmodels, published values and exhaustive search."""

import itertools
import json

import numpy as np
import pytest
import statsmodels.api as sm

import gramian as gm

NORMS = {"huber": sm.robust.norms.HuberT(), "bisquare": sm.robust.norms.TukeyBiweight()}
SETS = ["stackloss", "starsCYG", "telef", "phones", "hbk", "wood", "coleman", "salinity"]


@pytest.fixture
def classic(reference_data):
    """By a set's name: X, y, and what is known of it."""
    folder = reference_data / "robust"
    known = json.loads((folder / "reference.json").read_text())["sets"]

    def load(name):
        table = np.loadtxt(folder / known[name]["file"], delimiter=",", skiprows=1)
        return table[:, :-1], table[:, -1], known[name]

    return load


def published(known, method):
    return next(entry for entry in known["published"] if method in entry["method"])


def assert_as_printed(values, printed):
    for value, text in zip(values, printed, strict=True):
        assert value == pytest.approx(float(text), abs=0.6 * 10.0 ** -len(text.partition(".")[2]))


def assert_matches_rlm(X, y, method):
    model = sm.RLM(y, sm.add_constant(X), M=NORMS[method])
    theirs = model.fit(conv="coefs", tol=1e-12, maxiter=2000)
    ours = gm.fit_robust(X, y, method)
    assert ours.converged
    np.testing.assert_allclose(ours.params, theirs.params, rtol=1e-6)
    np.testing.assert_allclose(ours.scale, theirs.scale, rtol=1e-6)
    np.testing.assert_allclose(ours.bse, theirs.bse, rtol=1e-6)
    np.testing.assert_allclose(ours.weights, theirs.weights, atol=1e-6)
    assert ours.objective == pytest.approx(NORMS[method].rho(theirs.sresid).sum(), rel=1e-6)


@pytest.mark.parametrize("method", NORMS)
@pytest.mark.parametrize("name", SETS)
def test_m_estimates_match_statsmodels_on_classic_sets(classic, name, method):
    assert_matches_rlm(*classic(name)[:2], method)


@pytest.mark.parametrize("method", NORMS)
@pytest.mark.parametrize(("rows", "columns"), [(31, 1), (400, 6), (9000, 3)])
def test_m_estimates_match_statsmodels(rng, rows, columns, method, simd):
    X = rng.normal(size=(rows, columns))
    y = 3 + X @ np.arange(1, columns + 1) + rng.standard_t(3, rows)
    y[::6] += 15
    assert_matches_rlm(X, y, method)


def test_huber_rests_where_statsmodels_does_when_its_minimum_is_not_unique(rng):
    """Between two rows that both lie beyond the cutoff, the loss is flat in their coefficient."""
    X = np.column_stack([rng.normal(size=100), np.arange(100)[:, None] // 2 == [0, 1, 2]])
    for _ in range(30):
        y = X[:, 0] + rng.standard_t(2, 100) + 9 * np.isin(np.arange(100), [0, 2, 4])
        assert_matches_rlm(X, y, "huber")


def test_huber_rests_where_statsmodels_does_when_a_second_scale_would_do():
    """Reweighting is at rest at a scale of 0.57 as well as at 1.29."""
    X = np.transpose(
        [
            [2, -1, 1, 0, 1, 0, 1, 0, 1, 0, 0, 0, 1],
            [-1, 0, 0, -1, 0, -1, 0, 2, 0, -2, 1, -1, -2],
            [2, 3, 1, -1, 1, 2, 0, 4, 0, -1, 3, 0, -3],
        ]
    )
    y = [-7.52, -9.36, -3.84, 2.44, -5.29, -7.1, 0.29, -11.54, -0.61, 0.91, -9.87, -0.36, 8.29]
    roots = np.array([9.3, 6.98, 0.1, 0.42, 4.37, 0.44, 1.41, 2.63, 0.97, 6.44, 1.48, 2.67, 4.51])
    theirs = sm.RLM(y * roots, sm.add_constant(X) * roots[:, None]).fit(conv="coefs", tol=1e-12)
    ours = gm.fit_robust(X, y, "huber", weights=roots**2)
    np.testing.assert_allclose([ours.scale, *ours.params], [theirs.scale, *theirs.params], 1e-6)


@pytest.mark.parametrize("name", ["stackloss", "starsCYG", "hbk", "coleman", "salinity"])
def test_mm_matches_lmrob(classic, name):
    X, y, known = classic(name)
    theirs = published(known, "lmrob MM")
    for seed in range(5):
        fit = gm.fit_robust(X, y, seed=seed)
        np.testing.assert_allclose(fit.params, np.double(theirs["coefficients"]), rtol=2e-4)
        assert fit.scale == pytest.approx(float(theirs["scale"]), rel=5e-4)


def test_the_start_of_mm_is_the_published_s_estimate(classic):
    X, y, known = classic("stackloss")
    theirs = np.double(published(known, "lmrob S")["coefficients"])
    np.testing.assert_allclose(gm.fit_robust(X, y).raw_params, theirs, rtol=1e-4)


def sorted_squares(X, y, params):
    return np.sort((y - sm.add_constant(X) @ params) ** 2)


@pytest.mark.parametrize("name", ["stackloss", "starsCYG", "hbk", "wood", "coleman", "salinity"])
def test_lts_reaches_the_best_known_objective(classic, name):
    X, y, known = classic(name)
    found = known["computed_here"]
    best = found.get("exact_lts_exhaustive", found["raw_lts_on_published_best_subset"])
    for seed in range(10):
        fit = gm.fit_robust(X, y, "lts", seed=seed)
        assert fit.h == best["h"]
        assert fit.objective == pytest.approx(sorted_squares(X, y, fit.raw_params)[: fit.h].sum())
        assert fit.objective <= best["trimmed_sum_of_squares"] * (1 + 1e-9)


@pytest.mark.parametrize("name", ["stackloss", "starsCYG", "hbk", "wood", "coleman"])
def test_lts_flags_the_published_outliers(classic, name):
    X, y, known = classic(name)
    theirs = published(known, "ltsReg")
    fit = gm.fit_robust(X, y, "lts")
    assert list(np.flatnonzero(~fit.inliers) + 1) == theirs["outliers"]
    assert_as_printed(fit.params, theirs["coefficients"])
    assert_as_printed(gm.fit(X[fit.inliers], y[fit.inliers]).bse, theirs["standard_errors"])


def test_lts_flags_the_years_in_which_calls_were_counted_in_minutes(classic):
    X, y, known = classic("phones")
    fit = gm.fit_robust(X, y, "lts")
    assert set(range(64, 70)) <= set(X[~fit.inliers, 0]) <= set(range(63, 71))
    theirs = np.double(published(known, "lqs lts")["coefficients"])
    assert fit.objective <= sorted_squares(X, y, theirs)[: fit.h].sum()


@pytest.mark.parametrize("name", ["starsCYG", "telef", "phones"])
def test_lmeds_is_exact_on_classic_lines(classic, name):
    X, y, known = classic(name)
    for exact in known["computed_here"]["exact_lms_all_pair_slopes"]:
        fit = gm.fit_robust(X, y, "lmeds", h=exact["h"])
        assert fit.objective == pytest.approx(exact["hth_smallest_absolute_residual"] ** 2)
        assert fit.objective == pytest.approx(sorted_squares(X, y, fit.raw_params)[fit.h - 1])


def narrowest_strip(x, y, h):
    """Half its width. It is parallel to a line through two points (Steele and Steiger, 1986)."""
    pairs = itertools.combinations(zip(x, y, strict=True), 2)
    slopes = [(b - d) / (a - c) for (a, b), (c, d) in pairs if a != c]
    levels = np.sort(y - np.outer(slopes, x))
    return (levels[:, h - 1 :] - levels[:, : len(x) - h + 1]).min() / 2


def test_lmeds_is_exact_on_random_lines_with_ties(rng):
    for rows in range(6, 36):
        x, y = rng.integers(0, 12, (2, rows)) + rng.normal(size=(2, rows)) * (rows % 2)
        fit = gm.fit_robust(x, y, "lmeds")
        assert fit.objective == pytest.approx(narrowest_strip(x, y, fit.h) ** 2)


def test_lmeds_is_exact_on_lines_with_hardly_any_noise(rng):
    for _ in range(40):
        x = rng.normal(size=120)
        y = 3 * x + rng.normal(size=120) * np.where(np.arange(120) < 20, 10, 1e-11)
        fit = gm.fit_robust(x, y, "lmeds")
        assert np.sqrt(fit.objective) == pytest.approx(narrowest_strip(x, y, fit.h), abs=4e-15)


@pytest.mark.parametrize("size", [1e17, 1e100])
def test_lmeds_is_exact_on_lines_with_gross_outliers(rng, size):
    for _ in range(10):
        x, y = rng.normal(size=(2, 200))
        fit = gm.fit_robust(x[20:], y[20:], "lmeds", h=101)
        x[:10], y[5:20] = size * x[:10], size * y[5:20]
        assert gm.fit_robust(x, y, "lmeds").objective <= fit.objective * (1 + 1e-9)


def test_lmeds_finds_the_best_minimax_fit_of_any_five_rows_of_stackloss(classic, simd):
    """The optimum is one of those fits (Stromberg, 1993)."""
    X, y, _ = classic("stackloss")
    design, fit = sm.add_constant(X), gm.fit_robust(X, y, "lmeds")
    subsets = np.array(list(itertools.combinations(range(len(y)), 5)))
    null = np.linalg.svd(design[subsets])[0][:, :, -1]
    level = (null * y[subsets]).sum(1) / np.abs(null).sum(1)
    params = (
        np.linalg.pinv(design[subsets]) @ (y[subsets] - level[:, None] * np.sign(null))[..., None]
    )
    best = np.sort((y - params[..., 0] @ design.T) ** 2)[:, fit.h - 1].min()
    assert fit.objective == pytest.approx(best)
