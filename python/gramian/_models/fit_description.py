"""What the summary of a least-squares fit says beside its table of terms."""

from collections.abc import Sequence

import numpy as np

from gramian import _core
from gramian._base.errors import listing
from gramian._base.penalty import Penalty
from gramian._base.text import count, number
from gramian._data import Schema
from gramian._display.summary import Description, Figure
from gramian._formulas.effect_terms import as_effect
from gramian._formulas.schema import FormulaSchema
from gramian._inference.covariance import SandwichCovariance
from gramian._inference.diagnostics import Diagnostics
from gramian._inference.least_squares_covariance import LeastSquaresCovariance
from gramian._models.statistics import Statistics

_FEW_CLUSTERS = 50
_MANY_LEVELS = 500
CLIPPED = "The covariance by several ways had negative eigenvalues, which were set to zero"


def describe(
    fit: Statistics, covariance: LeastSquaresCovariance, tests: Diagnostics | str
) -> Description:
    """`tests` may be a note that stands in for them."""
    solution, sandwich = covariance.solution, covariance.sandwich
    counts: list[Figure] = [
        ("Observations", count(fit.nobs)),
        ("Rows dropped", count(fit.n_dropped)),
        ("Df residuals", count(fit.df_resid)),
        ("Df model", count(fit.df_model)),
        ("Covariance", _covariance_name(sandwich) if sandwich else "classical"),
        ("Condition number", number(fit.condition_number, 4)),
        ("Residual std. dev.", np.sqrt(fit.scale)),
    ]
    about = "" if fit.centered else " (uncentred)"
    quality = [
        (f"R-squared{about}", fit.rsquared),
        (f"Adj. R-squared{about}", fit.rsquared_adj),
        ("F-statistic", fit.fvalue),
        ("Prob (F-statistic)", fit.f_pvalue),
        ("Log-likelihood", fit.llf),
        ("AIC", fit.aic),
        ("BIC", fit.bic),
    ]
    moments = solution.moments
    title = Penalty.of(solution).method
    if abs(moments.log_weight) > 0 or moments.weight != moments.rows:
        title += ", weighted"
    notes = _notes(fit, solution, sandwich) + _absorbing_notes(covariance.schema)
    if isinstance(tests, str):
        return Description(title, counts, quality, [*notes, tests])
    if np.any(np.isnan(tests.durbin_watson) & np.isnan(tests.skew)):
        notes.append("An exact fit leaves no residuals to test.")
    else:
        notes += _untested_notes(fit, tests)
    return Description(title, counts, quality, notes, _residual_tests(tests))


def _residual_tests(tests: Diagnostics) -> list[Figure]:
    return [
        ("Omnibus", tests.omnibus),
        ("Prob (Omnibus)", tests.omnibus_pvalue),
        ("Skew", tests.skew),
        ("Kurtosis", tests.kurtosis),
        ("Durbin-Watson", tests.durbin_watson),
        ("Jarque-Bera", tests.jarque_bera),
        ("Prob (Jarque-Bera)", tests.jarque_bera_pvalue),
        ("Breusch-Pagan", tests.breusch_pagan),
        ("Prob (Breusch-Pagan)", tests.breusch_pagan_pvalue),
    ]


def _untested_notes(fit: Statistics, tests: Diagnostics) -> list[str]:
    """Why a residual test is NaN, though there are residuals."""
    few = "it takes 8 observations" if fit.nobs < 8 else "the residuals do not vary"
    reasons = [
        (tests.skew, "No skew, kurtosis or Jarque-Bera test: the residuals do not vary."),
        (tests.omnibus, f"No omnibus test: {few}."),
        (tests.durbin_watson, "No Durbin-Watson test: fractional frequencies make no series."),
        (
            tests.breusch_pagan,
            "No Breusch-Pagan test: it takes a term that varies, and residuals of unequal sizes.",
        ),
    ]
    return [note for figure, note in reasons if np.any(np.isnan(figure))]


def _undefined_notes(fit: Statistics) -> list[str]:
    """Why a figure of the fit itself is NaN."""
    notes = []
    if fit.df_resid <= 0:
        notes.append("No degrees of freedom are left, so there are no standard errors or tests.")
    elif fit.n_clusters == 1:
        notes.append("A single cluster leaves no standard errors or tests.")
    elif np.any((fit.bse == 0) & (fit.params == 0)):
        notes.append("In an exact fit, a coefficient of 0 has no t statistic.")
    if np.any(np.isnan(fit.rsquared)):
        notes.append("The target is constant, so there is no R-squared or F.")
    if fit.df_model == 0:
        notes.append("The model has no term that varies, so there is no F.")
    return notes


def collinear_notes(solution: _core.Solution, names: Sequence[str]) -> list[str]:
    absorbed, notes = absorbed_terms(solution), []
    if absorbed:
        notes.append(f"The effects absorb {listing(names[j] for j in absorbed)}: no estimates.")
    if collinear := sorted(set(solution.collinear).difference(absorbed)):
        shown = listing(names[solution.intercept + j] for j in collinear)
        notes.append(
            f"Collinear or constant: {shown}. Their coefficients are the ones of least norm, "
            "and have no standard errors."
        )
    return notes


def absorbed_terms(solution: _core.Solution) -> list[int]:
    """Those of which fixed effects have left nothing."""
    if not solution.absorbed:
        return []
    moments = solution.moments
    return [j for j, left in enumerate(moments.squares()[: moments.terms]) if left == 0]


def _absorbing_notes(schema: Schema) -> list[str]:
    if not isinstance(schema, FormulaSchema):
        return []
    formula = schema.reader.formula
    return [
        f"{formula.factors[f].text} has {len(levels.fitted):,} levels: a fixed effect, "
        f"'| {as_effect(formula.factors[f].text)}', is much quicker to fit."
        for f, levels in schema.layout.levels.items()
        if len(levels.fitted) >= _MANY_LEVELS and [x for x in formula.terms if f in x] == [(f,)]
    ]


def _covariance_name(sandwich: SandwichCovariance) -> str:
    if sandwich.ways:
        return f"{' x '.join(f'{n:,}' for n in sandwich.ways)} clusters"
    if sandwich.clusters is not None:
        clusters = f"{sandwich.clusters:,} cluster{'s' * (sandwich.clusters != 1)}"
        return f"CR3, {clusters}" if sandwich.kind == "CR3" else clusters
    if sandwich.kind in ("HAC", "DK"):
        kind = "panel HAC" if sandwich.in_panel else sandwich.kind
        return f"{kind}, {sandwich.lags:,} lag{'s' * (sandwich.lags != 1)}"
    return sandwich.kind


def _sandwich_notes(
    fit: Statistics, solution: _core.Solution, sandwich: SandwichCovariance
) -> list[str]:
    notes = []
    if sandwich.is_blind:
        unit = "period" if sandwich.kind == "DK" else "cluster" if fit.n_clusters else "row"
        collinear = {j + solution.intercept for j in solution.collinear}
        lost = set(np.flatnonzero(np.isnan(sandwich.bse[0])).tolist()) - collinear
        reason = f"rests on a single {unit}, whose noise the residuals cannot show."
        if lost:
            names = listing(name for j, name in enumerate(fit.names) if j in lost)
            notes.append(f"No robust F, and no robust standard error for {names}: each {reason}")
        else:
            notes.append(f"No robust F: a combination of the terms {reason}")
    elif fit.df_model > 0 and fit.df_resid > 0 and np.any(np.isnan(fit.fvalue) & (fit.ssr > 0)):
        cause = ", with so few clusters" if (fit.n_clusters or np.inf) <= fit.df_model else ""
        notes.append(f"No robust F: the covariance of the terms is singular{cause}.")
    if sandwich.clipped:
        notes.append(f"{CLIPPED}.")
    if (groups := sandwich.groups) and groups > 1:
        notes.append(f"Tests and intervals use Student's t with {groups - 1:,} df.")
        if fit.cov_type == "cluster" and not sandwich.ways and groups < _FEW_CLUSTERS:
            note = f"With fewer than {_FEW_CLUSTERS} clusters these errors tend to be too small"
            has_jackknife = not (hasattr(fit, "df_absorbed") or getattr(fit, "first_stage", None))
            advice = ': cov="CR3", the cluster jackknife, is safer' if has_jackknife else ""
            notes.append(f"{note}{advice}.")
    return notes


def _notes(
    fit: Statistics, solution: _core.Solution, sandwich: SandwichCovariance | None
) -> list[str]:
    notes = collinear_notes(solution, fit.names) + _undefined_notes(fit)
    if sandwich:
        notes += _sandwich_notes(fit, solution, sandwich)
    if solution.ill_conditioned:
        notes.append("The columns are so nearly collinear that digits may have been lost.")
    if solution.penalised:
        notes.append(f"The penalty ({Penalty.of(solution)}) leaves no standard errors or tests.")
    if not fit.centered:
        notes.append("The model has no constant, so R-squared and F measure y about zero.")
    if solution.frequency:
        notes.append(f"The weights are frequencies, on {solution.moments.rows:,} rows.")
    return notes
