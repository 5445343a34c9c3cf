"""The manual's examples run, in a folder of the files that they name, and print what it shows."""

import inspect
import os
import re
import sys

import polars as pl
import pytest

import gramian as gm
from manual_examples import CHECKOUT, COMMANDS, PAGES, examples, run, write_sample_files

NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


def words_and_numbers(text):
    """Without spacing and rules, whose widths differ between the versions of libraries."""
    words = re.sub(r"\s+|-{2,}|={2,}", "", NUMBER.sub("#", text))
    return words, [float(number) for number in NUMBER.findall(text)]


@pytest.fixture(autouse=True)
def _sample_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sample_files()


def check(page):
    for example, printed in run(page):
        if example["shown"] is not None:
            words, numbers = words_and_numbers(example["shown"])
            assert words_and_numbers(printed) == (words, pytest.approx(numbers, rel=1e-4))


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_commands_print_what_is_shown():
    check(COMMANDS)
    assert pl.read_csv("prices.csv").shape == (50, 2)


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != COMMANDS and examples(page)],
    ids=lambda page: page.name,
)
def test_examples_print_what_is_shown(page):
    try:
        check(page)
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


@pytest.mark.parametrize("page", ["api.md", "docstrings.rst"])
def test_reference_has_every_public_name(page):
    words = re.findall(r"\w+", (CHECKOUT / "docs" / page).read_text(encoding="utf-8"))
    assert set(gm.__all__) - set(words) <= {"__version__"}


def test_reference_has_every_keyword():
    words = re.findall(r"\w+", (CHECKOUT / "docs" / "api.md").read_text(encoding="utf-8"))
    for function in (gm.fit, gm.polyfit, gm.fit_path, gm.fit_groups, gm.fit_rolling, gm.fit_robust):
        parameters = inspect.signature(function).parameters.values()
        assert {each.name for each in parameters if each.kind != each.VAR_KEYWORD} <= set(words)
