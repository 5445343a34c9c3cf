"""`gramian fit --cv`."""

from dataclasses import replace
from typing import BinaryIO

from gramian._cli import output
from gramian._models.fit_options import FitOptions
from gramian._models.formula_problem import FormulaProblem
from gramian._models.penalties.api import PathOptions, check_dealing
from gramian._models.penalties.formula_folds import fold_formula
from gramian._models.penalties.path import Mixture
from gramian._models.streams.formula_accumulator import FormulaAccumulator
from gramian._models.streams.formula_sums import FormulaSums


def fold_column(cv: str | None) -> str | None:
    return None if cv is None or cv.isdecimal() else cv


def of_path(
    problem: FormulaProblem,
    cv: str,
    mixture: Mixture,
    options: FitOptions,
    draw: output.Draw,
    state_file: BinaryIO | None,
    as_json: bool,
) -> str:
    """The path's choices and the best fit, which is also the one that is saved."""
    dealing = None if fold_column(cv) else check_dealing(int(cv), 0)
    folded, sums = fold_formula(problem, dealing, distributed=False)
    path = PathOptions(mixture, 100, options.frequency, options.threads).trace(folded)
    if state_file:
        options = replace(options, penalty=mixture.at(float(path.penalties[path.best_index])))
        state = FormulaAccumulator.of(
            FormulaSums(replace(problem.reader, keys=None), sums), options
        )
        state_file.write(state.as_fit_file())
    draw(path, None)
    formula = problem.reader.formula.text
    if as_json:
        return output.json_text(formula=formula, **path.best.to_dict(), path=path.to_dict())
    return f"{path!r}\n\n{output.of_fit(path.best, formula, None, None, False)}"
