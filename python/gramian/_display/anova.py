"""The table of an analysis of variance, laid out as statsmodels' `anova_lm` has it."""

from typing import Any

import numpy as np

from gramian._base.errors import require
from gramian._base.types import PerTarget
from gramian._formulas.term_columns import terms_of
from gramian._inference.estimate import Estimate
from gramian._inference.hypotheses import Tester


def anova_table(estimate: Estimate, ssr: PerTarget, df_resid: float) -> Any:
    """A sum of squares is F times its degrees and the residual variance, under any covariance."""
    pandas, schema = require("pandas", "tables"), estimate.schema
    terms, tester = terms_of(schema, estimate.intercept), Tester(estimate)
    scale = ssr / (df_resid or np.nan)
    table = np.full((schema.y.width, len(terms) + 1, 4), np.nan)
    table[:, -1, 0], table[:, -1, 1] = ssr, df_resid
    reasons = {}
    for k, term in enumerate(terms):
        test = tester.term_test(term.columns, term.containing(terms))
        with np.errstate(invalid="ignore"):
            figures = test.fvalue * scale * test.df_num, test.df_num, test.fvalue, test.pvalue
        table[:, k] = np.column_stack(np.broadcast_arrays(*figures))
        if test.reason:
            reasons[term.name] = test.reason
    index = names = [*(term.name for term in terms), "Residual"]
    if not schema.y.flat:
        index = pandas.MultiIndex.from_product(
            [schema.target_names, names], names=["target", "term"]
        )
    frame = pandas.DataFrame(table.reshape(-1, 4), index, ["sum_sq", "df", "F", "PR(>F)"])
    frame.attrs["reasons"] = reasons
    return frame
