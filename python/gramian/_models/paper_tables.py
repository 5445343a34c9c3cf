"""The attributes by which `maketables.ETable` reads a fit, for tables in LaTeX, HTML and Word."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian._inference.linear_model import estimate_of

# Our names for maketables' figures. A fit that lacks one gets a dash.
_FIGURES = {
    "N": "nobs",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "r2_within": "rsquared_within",
    "ll": "llf",
    **{x: x for x in ("aic", "bic", "df_model", "df_resid", "fvalue", "f_pvalue", "n_clusters")},
}


class PlugIn:
    """maketables' plug-in attributes, for one target of a fit."""

    __slots__ = ()

    def _fit_and_target(self) -> tuple[Any, int]:
        raise NotImplementedError

    @property
    def __maketables_coef_table__(self) -> Any:
        fit, target = self._fit_and_target()
        names = list(fit.names)
        rows = slice(target * len(names), (target + 1) * len(names))
        table = fit.to_frame().set_axis(["b", "se", "t", "p", "ci95l", "ci95u"], axis=1)
        table[["ci90l", "ci90u"]] = fit.to_frame(0.1)[["lower", "upper"]].to_numpy()
        if estimate_of(fit).intercept:  # By this name it shares a row with those of other fits.
            names[0] = "Intercept"
        return table.iloc[rows].set_axis(names)

    @property
    def __maketables_depvar__(self) -> str:
        fit, target = self._fit_and_target()
        return estimate_of(fit).schema.target_names[target]

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self._effect_rows()) or None

    @property
    def __maketables_var_labels__(self) -> dict[str, str]:
        return {key: label for key, label in self._effect_rows().items() if key != label}

    def _effect_rows(self) -> dict[str, str]:
        """Keys and labels. maketables splits keys at a plus, and LaTeX stops at a caret."""
        names = getattr(self._fit_and_target()[0], "effect_names", ())
        times = " \N{MULTIPLICATION SIGN} "
        return {x.replace("+", "\N{FULLWIDTH PLUS SIGN}"): x.replace("^", times) for x in names}

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        fit, _ = self._fit_and_target()
        return {"vcov_type": getattr(fit, "cov_type", None) or getattr(fit, "method", None)}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        further = ("r2_within", "fstat_1st")
        return ["N", "r2", *(key for key in further if self.__maketables_stat__(key) is not None)]

    def __maketables_stat__(self, key: str) -> Any:
        fit, target = self._fit_and_target()
        if key == "fstat_1st":  # That of the endogenous term with the weakest instruments.
            stage = getattr(fit, "first_stage", None)
            return None if stage is None else float(np.min(stage.fvalue))
        if key == "rmse" and hasattr(fit, "ssr"):
            value = np.sqrt(fit.ssr / fit.nobs)
        else:
            value = getattr(fit, _FIGURES[key], None) if key in _FIGURES else None
        return None if value is None else np.ravel(value)[target if np.ndim(value) else 0].item()


@dataclass(frozen=True, slots=True)
class TableColumn(PlugIn):
    """maketables takes whatever has `params`, `bse` and `pvalues` for a result of statsmodels, and
    then ignores its plug-in attributes. So it is handed these, which have nothing else.
    """

    fit: Any
    target: int

    def _fit_and_target(self) -> tuple[Any, int]:
        return self.fit, self.target
