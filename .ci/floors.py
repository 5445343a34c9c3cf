"""Print pip constraints that hold each dependency at the lowest version that we declare."""

import re
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))
extras = settings["project"]["optional-dependencies"]
requirements = settings["build-system"]["requires"] + settings["project"]["dependencies"]
for extra in extras.keys() - {"lint", "bench"}:
    requirements += extras[extra]

for requirement in sorted(set(requirements)):
    if floor := re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement):
        print(f"{floor[1]}=={floor[2]}")
