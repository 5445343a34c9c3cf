"""What a least-squares fit says of itself: as a report, a data frame and a dictionary."""

from typing import Any

import numpy as np

from gramian._base.errors import listing, require
from gramian._base.text import count, json_safe, number
from gramian._base.types import Floats
from gramian._data import Schema
from gramian._display.report import BETWEEN_TERMS, Lines, Pairs, Report, Section, Table
from gramian._inference.diagnostics import Diagnostics
from gramian._inference.significance import Inference
from gramian._inference.statistics import Statistics

_FIGURES = (
    *("params", "bse", "tvalues", "pvalues", "cov_type", "n_clusters", "fvalue", "f_pvalue"),
    *("ssr", "centered_tss", "centered", "rsquared", "rsquared_adj", "scale", "llf", "aic", "bic"),
    *("condition_number", "nobs", "n_dropped", "rank", "df_model", "df_resid"),
)
_FEW_CLUSTERS = 50
_HOW_TO_TEST = (
    "For the residual tests, pass the data that was fitted: summary(X, y), "
    "or summary(data) after a formula."
)


def summarise(
    fit: Statistics, tests: Diagnostics | None, alpha: float, untested: str = _HOW_TO_TEST
) -> Report:
    """A section for each target. `untested` is the note that stands in for absent tests."""
    solution = fit._solution
    counts = [
        ("Observations", count(fit.nobs)),
        ("Rows dropped", count(fit.n_dropped)),
        ("Df residuals", count(fit.df_resid)),
        ("Df model", count(fit.df_model)),
        ("Covariance", _covariance(fit)),
        ("Condition number", number(fit.condition_number, 4)),
    ]
    about = "" if fit.centered else " (uncentred)"
    quality = [
        ("Residual std. dev.", np.sqrt(fit.scale)),
        (f"R-squared{about}", fit.rsquared),
        (f"Adj. R-squared{about}", fit.rsquared_adj),
        ("F-statistic", fit.fvalue),
        ("Prob (F-statistic)", fit.f_pvalue),
        ("Log-likelihood", fit.llf),
        ("AIC", fit.aic),
        ("BIC", fit.bic),
    ]
    weighted = (
        abs(solution.moments.log_weight) > 0 or solution.moments.weight != solution.moments.rows
    )
    method = "Ridge regression" if solution.ridge else "Least squares"
    method += ", weighted" * weighted
    sections, notes, tables = [], _notes(fit, tests, untested), coefficient_tables(fit, alpha)
    for k, (equation, table) in enumerate(zip(fit._equations(), tables, strict=True)):
        figures = _of_target(k, quality)
        blocks: list[Lines | Pairs | Table] = [Lines([equation], BETWEEN_TERMS)]
        blocks += [Pairs(counts + figures[:1], figures[1:]), table]
        if tests is not None:
            residual = _of_target(k, _residual_tests(tests))
            blocks.append(Pairs(residual[:4], residual[4:]))
        if notes and k == solution.moments.targets - 1:
            blocks.append(Lines(notes))
        sections.append(Section(f"{method}: {fit._schema.target_names[k]}", blocks))
    return Report(sections)


def coefficient_tables(fit: Inference, alpha: float) -> list[Table]:
    """One for each target."""
    letter, terms = "z" if fit._t_degrees == np.inf else "t", _terms(fit, alpha)
    header = ["coef", "std err", letter, f"P>|{letter}|"]
    header += [f"[{alpha / 2:.4g}", f"{1 - alpha / 2:.6g}]"]
    return [Table(header, (6, 4, 4, 3, 6, 6), fit.names, values) for values in terms]


def as_frame(fit: Inference, alpha: float) -> Any:
    pandas = require("pandas", "tables")
    if fit._schema.y.flat:
        index = pandas.Index(fit.names, name="term")
    else:
        levels = [fit._schema.target_names, fit.names]
        index = pandas.MultiIndex.from_product(levels, names=["target", "term"])
    columns = ["params", "bse", "tvalues", "pvalues", "lower", "upper"]
    return pandas.DataFrame(_terms(fit, alpha).reshape(-1, 6), index, columns)


def as_dict(fit: Statistics, alpha: float) -> dict[str, Any]:
    solution = fit._solution
    return {
        "targets": list(fit._schema.target_names),
        "names": list(fit.names),
        **{name: json_safe(getattr(fit, name)) for name in _FIGURES},
        "conf_int": json_safe(fit.conf_int(alpha)),
        "alpha": float(alpha),
        "lags": fit._robust.lags if fit._robust and fit.cov_type == "HAC" else None,
        "ridge": solution.ridge,
        "collinear": [fit._schema.term_names[j] for j in solution.collinear],
        "time_unit": fit._schema.time_unit if time_notes(fit._schema) else None,
    }


def time_notes(schema: Schema) -> list[str]:
    """How the columns that hold times were turned into numbers."""
    notes = []
    names = schema.term_names[: schema.x.width] + schema.target_names
    kinds = [labels.kind(j) for labels in (schema.x, schema.y) for j in range(labels.width)]
    for kind, origin in (("datetime", " since 1970-01-01"), ("duration", "")):
        if found := [name for name, its in zip(names, kinds, strict=True) if its == kind]:
            notes.append(f"Measured in {schema.time_unit}s{origin}: {listing(found)}.")
    return notes


def _terms(fit: Inference, alpha: float) -> Floats:
    """Targets by terms by the table's six columns."""
    columns = np.stack([fit.params, fit.bse, fit.tvalues, fit.pvalues], axis=-1)
    table = np.concatenate([columns, fit.conf_int(alpha)], axis=-1)
    return table[None] if fit._schema.y.flat else table


def _of_target(k: int, figures: list[tuple[str, Any]]) -> list[tuple[str, str]]:
    return [
        (label, number(np.atleast_1d(values)[k], 3 if label.startswith("Prob") else 6, 12))
        for label, values in figures
    ]


def _residual_tests(tests: Diagnostics) -> list[tuple[str, Any]]:
    return [
        ("Omnibus", tests.omnibus),
        ("Prob (Omnibus)", tests.omnibus_pvalue),
        ("Skew", tests.skew),
        ("Kurtosis", tests.kurtosis),
        ("Durbin-Watson", tests.durbin_watson),
        ("Jarque-Bera", tests.jarque_bera),
        ("Prob (Jarque-Bera)", tests.jarque_bera_pvalue),
    ]


def _covariance(fit: Statistics) -> str:
    if fit.n_clusters is not None:
        clusters = f"{fit.n_clusters:,} cluster{'s' * (fit.n_clusters != 1)}"
        return f"CR3, {clusters}" if fit.cov_type == "CR3" else clusters
    if fit._robust is not None and fit.cov_type == "HAC":
        return f"HAC, {fit._robust.lags:,} lag{'s' * (fit._robust.lags != 1)}"
    return fit.cov_type


def _covariance_notes(fit: Statistics) -> list[str]:
    if fit._robust is None:
        return []
    notes = []
    if fit._robust.is_blind:
        unit = "row" if fit.n_clusters is None else "cluster"
        collinear = {j + fit._solution.intercept for j in fit._solution.collinear}
        lost = set(np.flatnonzero(np.isnan(fit._robust.bse[0])).tolist()) - collinear
        reason = f"rests on a single {unit}, whose noise the residuals cannot show."
        if lost:
            names = listing(fit.names[j] for j in sorted(lost))
            notes.append(f"No robust F, and no robust standard error for {names}: each {reason}")
        else:
            notes.append(f"No robust F: a combination of the terms {reason}")
    elif fit.df_model > 0 and fit.df_resid > 0 and np.any(np.isnan(fit.fvalue) & (fit.ssr > 0)):
        cause = ", with so few clusters" if (fit.n_clusters or np.inf) <= fit.df_model else ""
        notes.append(f"No robust F: the covariance of the terms is singular{cause}.")
    if fit.n_clusters is not None and fit.n_clusters > 1:
        notes.append(f"Tests and intervals use Student's t with {fit.n_clusters - 1:,} df.")
        if fit.cov_type == "cluster" and fit.n_clusters < _FEW_CLUSTERS:
            notes.append(
                f"With fewer than {_FEW_CLUSTERS} clusters these errors tend to be too small: "
                'cov="CR3", the cluster jackknife, is safer.'
            )
    return notes


def _notes(fit: Statistics, tests: Diagnostics | None, untested: str) -> list[str]:
    solution, notes = fit._solution, time_notes(fit._schema)
    if solution.collinear:
        names = listing(fit._schema.term_names[j] for j in solution.collinear)
        notes.append(
            f"Collinear or constant: {names}. Their coefficients are the ones of least norm, "
            "and have no standard errors."
        )
    notes += _covariance_notes(fit)
    if solution.ill_conditioned:
        notes.append("The columns are so nearly collinear that digits may have been lost.")
    if solution.ridge:
        notes.append(f"The ridge penalty of {solution.ridge:g} leaves no standard errors or tests.")
    if not fit.centered:
        notes.append("The model has no constant, so R-squared and F measure y about zero.")
    if solution.frequency:
        notes.append(f"The weights are frequencies, on {solution.moments.rows:,} rows.")
    if tests is None:
        notes.append(untested)
    elif np.any(np.isnan(tests.durbin_watson) & np.isnan(tests.skew)):
        notes.append("An exact fit leaves no residuals to test.")
    return notes
