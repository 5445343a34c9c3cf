"""The rows of the results table: what they hold, where they are kept, and their Markdown."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
STORE = CHECKOUT / "build" / "benchmarks.json"
HEADINGS = ["job", "gramian", "fastest peer", "speed-up", "target", "result", "one read"]


@dataclass(frozen=True)
class Race:
    """Our time and the peers', in seconds."""

    job: str
    ours: float
    peers: dict[str, float]
    missing: list[str]
    target: float | None
    floor: float | None

    @property
    def ratio(self) -> float | None:
        return min(self.peers.values()) / self.ours if self.peers else None

    @property
    def met(self) -> bool | None:
        return self.ratio >= self.target if self.ratio and self.target else None

    def cells(self) -> list[str]:
        fastest = min(self.peers, key=self.peers.__getitem__, default=None)
        return [
            self.job,
            _duration(self.ours),
            f"{fastest} {_duration(self.peers[fastest])}" if fastest else "",
            f"{figure(self.ratio)}×" if self.ratio else "",
            f"{self.target:g}×" if self.target else "",
            _verdict(self.met),
            _duration(self.floor) if self.floor else "",
        ]


@dataclass(frozen=True)
class Limit:
    """A measured quantity and the most that it should be."""

    job: str
    value: float
    limit: float | None
    unit: str

    @property
    def met(self) -> bool | None:
        return None if self.limit is None else self.value <= self.limit

    def cells(self) -> list[str]:
        unit = self.unit if self.unit.startswith("×") else f" {self.unit}"
        target = "" if self.limit is None else f"≤ {self.limit:g}{unit}"
        return [self.job, figure(self.value) + unit, "", "", target, _verdict(self.met), ""]


Row = Race | Limit


def figure(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _duration(seconds: float) -> str:
    for unit, size in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds / 1e-9)} ns"


def _verdict(met: bool | None) -> str:
    return {True: "met", False: "**missed**", None: ""}[met]


def markdown(rows: Sequence[Row], machine: Sequence[str]) -> str:
    """The table, then the machine and any peers that were absent."""
    table = [HEADINGS, ["---"] * len(HEADINGS), *(row.cells() for row in rows)]
    lines = ["| " + " | ".join(c.replace("|", r"\|") for c in cells) + " |" for cells in table]
    notes = list(machine)
    if missing := sorted({name for row in rows if isinstance(row, Race) for name in row.missing}):
        notes.append(f"Not installed, so not timed: {', '.join(missing)}")
    return "\n".join([*lines, "", *(f"- {note}" for note in notes)])


def load() -> tuple[list[Row], list[str]]:
    """The stored rows, and the description of the machine that last added to them."""
    stored = json.loads(STORE.read_text())
    rows = [Race(**row) if "peers" in row else Limit(**row) for row in stored["rows"]]
    return rows, stored["machine"]


def save(rows: Sequence[Row], machine: Sequence[str]) -> None:
    """Add rows to the store. One that is already there by name is replaced where it stands."""
    earlier = load()[0] if STORE.exists() else []
    merged = {row.job: asdict(row) for row in [*earlier, *rows]}
    STORE.parent.mkdir(exist_ok=True)
    STORE.write_text(json.dumps({"machine": machine, "rows": list(merged.values())}, indent=1))
