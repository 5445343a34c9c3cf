"""The parts of `y ~ x | effects | endog ~ instruments`, which is fixest's syntax."""

from typing import NamedTuple

from gramian._formulas.compiler import QUOTED


class FormulaParts(NamedTuple):
    """Plain text. None stands for a part that was not written."""

    main: str
    effects: str | None = None
    first_stage: str | None = None  # As in "endog ~ instruments".

    @property
    def without_effects(self) -> str:
        return self.main if self.first_stage is None else f"{self.main} | {self.first_stage}"


def split_formula(text: str) -> FormulaParts:
    main, *rest = split_outside(text, "|")
    if not rest:
        return FormulaParts(text)
    tildes = [len(split_outside(part, "~")) - 1 for part in (main, *rest)]
    if all(rest):
        match tildes:
            case [1, 0]:
                return FormulaParts(main, effects=rest[0])
            case [1, 1]:
                return FormulaParts(main, first_stage=rest[0])
            case [1, 0, 1]:
                return FormulaParts(main, *rest)
    raise ValueError(
        f"the formula {text[:200]!r} has parts that cannot be read: write them as in "
        "'y ~ x | firm + year | price ~ cost', where the effects or the instruments may be left out"
    )


def split_outside(text: str, separator: str) -> list[str]:
    """The stripped pieces between those separators that are in no brackets or quotes."""
    unquoted = QUOTED.sub(lambda match: "_" * len(match[0]), text)
    pieces, start, depth = [], 0, 0
    for place, character in enumerate(unquoted):
        depth += (character in "([{") - (character in ")]}")
        if character == separator and depth == 0:
            pieces.append(text[start:place].strip())
            start = place + 1
    return [*pieces, text[start:].strip()]
