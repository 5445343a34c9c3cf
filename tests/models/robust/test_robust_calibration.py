"""The p-values of robust fits mean what they say, or are NaN."""

import numpy as np
import pytest
from scipy import stats

import gramian as gm
from outliers import METHODS, clean

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
@pytest.mark.parametrize(("rows", "columns"), [(50, 5), (16, 3)])
def test_a_true_null_is_seldom_rejected(rng, method, rows, columns):
    samples = rng.normal(size=(200, rows, 1 + columns))
    pvalues = np.array([gm.fit_robust(s[:, 1:], s[:, 0], method).pvalues for s in samples])
    assert 0.02 < np.mean(pvalues < 0.05) < 0.1


@every_method
def test_p_values_come_from_students_t(rng, method):
    fit = gm.fit_robust(rng.normal(size=(30, 2)), rng.normal(size=30), method)
    assert fit.df_resid == np.count_nonzero(fit.weights if method[0] in "lr" else np.ones(30)) - 3
    np.testing.assert_allclose(fit.pvalues, 2 * stats.t.sf(np.abs(fit.tvalues), fit.df_resid))


@every_method
def test_too_few_rows_for_each_parameter_give_no_p_values(rng, method):
    fit = gm.fit_robust(*clean(rng, 20, 5)[:2], method)
    assert np.isnan(fit.pvalues).all()
    assert np.isnan(fit.conf_int()).all()
    assert "fewer than 4 rows" in str(fit.summary())


@pytest.mark.parametrize("method", ["ransac", "lts", "lmeds"])
def test_a_threshold_deep_in_the_noise_gives_no_standard_errors(rng, method):
    fit = gm.fit_robust(*clean(rng, 500, 2)[:2], method, threshold=0.9)
    assert np.isnan(fit.bse).all()
    assert "deep into the noise" in str(fit.summary())
