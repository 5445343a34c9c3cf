"""A formula splits at its outermost bars."""

import pytest

from gramian._formulas.parts import split_formula


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("y ~ x", ("y ~ x", None, None)),
        ("y ~ x|a^b + c[t]", ("y ~ x", "a^b + c[t]", None)),
        ("y ~ 1 | p + q ~ z + w", ("y ~ 1", None, "p + q ~ z + w")),
        ("y ~ x | a | p ~ I(z | w)", ("y ~ x", "a", "p ~ I(z | w)")),
        ("y ~ I(f | ~g) + {f | g}", ("y ~ I(f | ~g) + {f | g}", None, None)),
        ("y ~ `a|b` + I(s == ')|') | `c~(d`", ("y ~ `a|b` + I(s == ')|')", "`c~(d`", None)),
    ],
)
def test_bars_in_brackets_and_quotes_split_nothing(text, parts):
    assert split_formula(text) == parts


@pytest.mark.parametrize(
    "text", ["y ~ x |", "y | a ~ x", "y ~ x | a | b", "y ~ x | p ~ z | a", "y ~ x || a"]
)
def test_parts_out_of_order_are_refused(text):
    with pytest.raises(ValueError, match="has parts that cannot be read"):
        split_formula(text)
