"""The results as Markdown tables, with the verdict on each target."""

from collections.abc import Iterable, Sequence

from results import Cost, Headline, Memory, Race, Result

SHORTEST_WITH_TARGET = 1e-3  # seconds: nobody waits for less
ONE_COLUMN_OVER_ONE_READ = 1.1
CHUNKS_OVER_WHOLE = 1.5


def limit_over_independent(condition: float) -> float:
    """The most that a fit should take, as a multiple of its time on independent columns."""
    return 1.5 if condition <= 2000 else 2.5


def figure(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    for unit, size in [("s", 1), ("ms", 1e-3)]:
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds / 1e-6)} µs"


def _verdict(target: str, met: bool) -> str:
    return f"{target}, met" if met else f"{target}, **missed**"


def _speed_up(result: Race | Headline) -> str:
    return f"{figure(result.theirs / result.ours)}×"


def _target(result: Race | Headline) -> str:
    if result.target is None or result.ours < SHORTEST_WITH_TARGET:
        return ""
    return _verdict(f"{result.target:g}×", result.theirs / result.ours >= result.target)


def _limit(cost: Cost) -> str:
    if cost.limit is None or cost.ours < SHORTEST_WITH_TARGET:
        return ""
    return _verdict(f"{cost.limit:g}×", cost.ours / cost.theirs <= cost.limit)


def _time_and_ratio(seconds: float, ratio: float, limit: float | None) -> str:
    cell = f"{duration(seconds)}: {figure(ratio)}×"
    if limit is None:
        return cell
    return f"{cell} ({_verdict(f'≤ {limit:g}×', ratio <= limit)})"


def _design_cells(design: Headline) -> dict[str, str]:
    return {
        "design": design.job,
        "rows x columns": f"{design.rows:,} x {design.columns}",
        "condition number": f"{float(f'{design.condition:.2g}'):,.0f}",
        "gramian": duration(design.ours),
        "fastest peer": f"{design.peer} {duration(design.theirs)}",
        "speed-up": _speed_up(design),
    }


def _headline_cells(design: Headline) -> dict[str, str]:
    over_read = ONE_COLUMN_OVER_ONE_READ if design.columns == 1 else None
    over_independent = limit_over_independent(design.condition)
    return _design_cells(design) | {
        "target": _target(design),
        "one read": _time_and_ratio(design.one_read, design.ours / design.one_read, over_read),
        "independent columns": _time_and_ratio(
            design.independent, design.ours / design.independent, over_independent
        ),
        "in chunks": _time_and_ratio(
            design.in_chunks, design.in_chunks / design.ours, CHUNKS_OVER_WHOLE
        ),
    }


def _race_cells(race: Race) -> dict[str, str]:
    if race.small:
        return {"small input": f"{race.rows:,} rows, {duration(race.ours)}: {_speed_up(race)}"}
    return {
        "rows": f"{race.rows:,}",
        "gramian": duration(race.ours),
        "fastest peer": f"{race.peer} {duration(race.theirs)}",
        "speed-up": _speed_up(race),
        "target": _target(race),
    }


def _cost_cells(cost: Cost) -> dict[str, str]:
    ratio = f"{figure(cost.ours / cost.theirs)}×"
    if cost.small:
        return {"small input": f"{cost.rows:,} rows, {duration(cost.ours)}: {ratio}"}
    return {
        "rows": f"{cost.rows:,}",
        "gramian": duration(cost.ours),
        "baseline": f"{cost.baseline} {duration(cost.theirs)}",
        "ratio": ratio,
        "at most": _limit(cost),
    }


def _memory_cells(memory: Memory) -> dict[str, str]:
    return {
        "rows": f"{memory.rows:,}",
        "extra memory": f"{memory.megabytes:,.1f} MB",
        "at most": _verdict(f"{memory.limit:g} MB", memory.megabytes <= memory.limit),
    }


def _table(rows: Sequence[dict[str, str]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    body = [[row.get(heading, "").replace("|", r"\|") for heading in headings] for row in rows]
    lines = [headings, ["---"] * len(headings), *body]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


SECTIONS = [
    ("Real designs", Headline, "design", _headline_cells),
    ("Features, beside their peers", Race, "job", _race_cells),
    ("Features, beside a plainer job", Cost, "job", _cost_cells),
    ("Memory", Memory, "job", _memory_cells),
]


def everything(results: Iterable[Result], machine: Sequence[str]) -> str:
    """A table for each kind of result. A job's large and small inputs share a row."""
    results, parts = list(results), []
    for title, kind, first_heading, cells in SECTIONS:
        rows = {}
        for result in results:
            if isinstance(result, kind):
                rows.setdefault(result.job, {first_heading: result.job}).update(cells(result))
        if rows:
            parts += [f"### {title}", _table(list(rows.values()))]
    return "\n\n".join([*parts, "\n".join(f"- {line}" for line in machine)])


def for_readme(designs: Iterable[Headline]) -> str:
    return _table([_design_cells(d) | {"one read": duration(d.one_read)} for d in designs])
