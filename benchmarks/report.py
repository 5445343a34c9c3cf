"""Render build/benchmarks.json into the table in docs/benchmarks.md and its chart."""

import re
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

import results

PAGE = results.CHECKOUT / "docs" / "benchmarks.md"
CHART = results.CHECKOUT / "docs" / "images" / "benchmarks.png"
START, END = "<!-- results: start -->", "<!-- results: end -->"
VERDICTS = {
    True: ("target met", "#2a6fb0"),
    False: ("target missed", "#e08a1e"),
    None: ("no target", "#9aa3ab"),
}


def with_table(page: str, table: str) -> str:
    """The page with the table between its markers."""
    updated, count = re.subn(f"(?s){START}.*?{END}", lambda _: f"{START}\n{table}\n{END}", page)
    if count != 1:
        raise SystemExit(f"{PAGE} needs one {START} and one {END}")
    return updated


def chart(races: Sequence[results.Race]) -> Figure:
    """A bar for each speed-up. Bars start at 1, so a loss points left."""
    figure = Figure(figsize=(9, 1.2 + 0.21 * len(races)), layout="constrained")
    axes = figure.subplots()
    for place, race in enumerate(races):
        axes.barh(place, race.ratio - 1, left=1, height=0.7, color=VERDICTS[race.met][1])
        end = max(race.ratio, race.target or 1, 1)
        axes.text(1.06 * end, place, f"{results.figure(race.ratio)}×", va="center", size=8)
    targets = [race.target or float("nan") for race in races]
    (marks,) = axes.plot(targets, range(len(races)), "k|", label="target")

    ratios = [1, *(race.ratio for race in races)]
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(min(ratios) / 1.2, 1.6 * max(*ratios, *(race.target or 1 for race in races)))
    axes.set_ylim(len(races) - 0.4, -0.6)
    axes.set_yticks(range(len(races)), [race.job for race in races], size=8, parse_math=False)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlabel("speed-up over the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    legend = [Patch(label=label, color=colour) for label, colour in VERDICTS.values()]
    figure.legend(handles=[*legend, marks], loc="outside upper center", ncols=4, frameon=False)
    return figure


def main() -> None:
    if not results.STORE.exists():
        raise SystemExit(f"no results in {results.STORE}: run `pytest benchmarks` first")
    rows, machine = results.load()
    page = with_table(PAGE.read_text(encoding="utf-8"), results.markdown(rows, machine))
    PAGE.write_text(page, encoding="utf-8")
    CHART.parent.mkdir(exist_ok=True)
    races = [row for row in rows if isinstance(row, results.Race) and row.ratio]
    chart(races).savefig(CHART, dpi=110)


if __name__ == "__main__":
    main()
