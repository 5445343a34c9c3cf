"""Write the stored results into docs/benchmarks.md, its chart and the README."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

import results
import tables
from results import CHECKOUT, OUTPUT, Headline

START, END = "<!-- results: start -->", "<!-- results: end -->"
BAR = 0.27  # a bar's height, where the designs are 1 apart


def write_table(page: str, table: str) -> None:
    """Put `table` between the markers of `page`, or print it if there are none."""
    text = (CHECKOUT / page).read_text(encoding="utf-8")
    text, count = re.subn(f"(?s){START}.*?{END}", lambda _: f"{START}\n{table}\n{END}", text)
    if count:
        (OUTPUT / page).write_text(text, encoding="utf-8")
    else:
        print(f"{page} has no markers. Paste this into it:\n\n{START}\n{table}\n{END}")


def chart(designs: Sequence[Headline]) -> Figure:
    """Three bars for each design: the fastest peer, gramian and one read."""
    figure = Figure(figsize=(9, 6), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(designs))

    def draw(offset: float, name: str, colour: str, times: list[float], notes: list[str]) -> None:
        shares = np.divide(times, [design.theirs for design in designs])
        bars = axes.barh(places + offset, shares, BAR, color=colour, label=name)
        labels = [tables.duration(time) + note for time, note in zip(times, notes, strict=True)]
        axes.bar_label(bars, labels, padding=3, size=8)

    peers = [f", {design.peer}" for design in designs]
    speed_ups = [f", {design.theirs / design.ours:.1f}× as fast" for design in designs]
    draw(-BAR, "fastest peer", "#e08a1e", [d.theirs for d in designs], peers)
    draw(0, "gramian", "#2a6fb0", [d.ours for d in designs], speed_ups)
    draw(BAR, "one read of the data", "#b4bbc2", [d.one_read for d in designs], [""] * len(designs))

    axes.set_yticks(places, [f"{d.job}\n{d.rows:,} x {d.columns}" for d in designs], size=9)
    axes.set_ylim(len(designs) - 0.5, -0.5)
    axes.margins(x=0.25)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.set_xlabel("time, as a share of the fastest peer's (shorter is better)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def main() -> None:
    if not results.STORE.exists():
        raise SystemExit(f"no results in {results.STORE}: run `pytest benchmarks` first")
    stored, machine = results.load()
    (OUTPUT / "docs" / "images").mkdir(parents=True, exist_ok=True)
    write_table("docs/benchmarks.md", tables.everything(stored.values(), machine))
    if designs := [result for result in stored.values() if isinstance(result, Headline)]:
        chart(designs).savefig(OUTPUT / "docs" / "images" / "benchmarks.png", dpi=110)
        write_table("README.md", tables.for_readme(designs))


if __name__ == "__main__":
    main()
