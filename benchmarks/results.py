"""What the benchmarks measure, and the file that keeps it between runs. Times are in seconds."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
# A scale under 1 shrinks the inputs, to try the benchmarks out. Its figures stay out of the docs.
SCALE = float(os.environ.get("GRAMIAN_BENCH_SCALE", "1"))
OUTPUT = CHECKOUT if SCALE == 1 else CHECKOUT / "build" / "trial"
STORE = OUTPUT / "build" / "benchmarks.json"


@dataclass(frozen=True)
class Race:
    """Our time beside that of the fastest peer. `target` is the least speed-up aimed for."""

    job: str
    rows: int
    small: bool
    ours: float
    peer: str
    theirs: float
    target: float | None


@dataclass(frozen=True)
class Cost:
    """Our time beside that of a plainer job. `limit` is the most that their ratio should be."""

    job: str
    rows: int
    small: bool
    ours: float
    baseline: str
    theirs: float
    limit: float | None


@dataclass(frozen=True)
class Headline:
    """`gm.fit` on one design, beside its peers and the other ways to pass over as many bytes."""

    job: str
    rows: int
    columns: int
    condition: float
    ours: float
    peer: str
    theirs: float
    target: float | None
    one_read: float
    independent: float
    in_chunks: float


@dataclass(frozen=True)
class Memory:
    job: str
    rows: int
    megabytes: float
    limit: float


Result = Race | Cost | Headline | Memory
KINDS = {kind.__name__: kind for kind in (Race, Cost, Headline, Memory)}


def load() -> tuple[dict[str, Result], list[str]]:
    """The results by the names of their tests, and the machine that last added to them."""
    stored = json.loads(STORE.read_text())
    results = {test: KINDS[kind](**fields) for test, (kind, fields) in stored["results"].items()}
    return results, stored["machine"]


def save(results: dict[str, Result], machine: Sequence[str]) -> None:
    plain = {test: (type(result).__name__, asdict(result)) for test, result in results.items()}
    STORE.parent.mkdir(parents=True, exist_ok=True)
    STORE.write_text(json.dumps({"machine": machine, "results": plain}, indent=1))
