"""The attributes by which `maketables.ETable` reads a fit, for tables in LaTeX, HTML and Word."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gramian._inference.linear_model import LinearModel

# Our names for maketables' figures. A fit that lacks one gets a dash.
_FIGURES = {
    "N": "nobs",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "r2_within": "rsquared_within",
    "ll": "llf",
    **{x: x for x in ("aic", "bic", "df_model", "df_resid", "fvalue", "f_pvalue", "n_clusters")},
}


class InPaperTables(LinearModel):
    __slots__ = ()

    if TYPE_CHECKING:

        def to_frame(self, alpha: float = 0.05) -> Any: ...

    @property
    def __maketables_coef_table__(self) -> Any:
        table = self.to_frame().set_axis(["b", "se", "t", "p", "ci95l", "ci95u"], axis=1)
        table[["ci90l", "ci90u"]] = self.to_frame(0.1)[["lower", "upper"]]
        if table.index.nlevels > 1:
            table = table.droplevel("target")
        if self._has_intercept:  # By this name it shares a row with those of other fits.
            table.index = ["Intercept", *table.index[1:]]
        return table

    @property
    def __maketables_depvar__(self) -> str:
        targets = self._estimate.schema.target_names
        if len(targets) > 1:
            raise ValueError(
                f"a column of a table takes one target, but this fit has {len(targets)}: "
                "fit each by itself"
            )
        return targets[0]

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(getattr(self, "effect_names", ())) or None

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        return {"vcov_type": getattr(self, "cov_type", None) or getattr(self, "method", None)}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        further = ("r2_within", "fstat_1st")
        return ["N", "r2", *(key for key in further if self.__maketables_stat__(key) is not None)]

    def __maketables_stat__(self, key: str) -> Any:
        if key == "rmse" and (ssr := getattr(self, "ssr", None)) is not None:
            return float(np.sqrt(np.ravel(ssr)[0] / self.__maketables_stat__("N")))
        value = getattr(self, _FIGURES[key], None) if key in _FIGURES else None
        return None if value is None else np.ravel(value)[0].item()
