"""Run each page's examples in order, in one namespace and a folder of the files that they name."""

import gzip
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import polars as pl
import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^( *)```python *\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [*CHECKOUT.glob("README.md"), *sorted(CHECKOUT.glob("docs/*.md"))]


def blocks(page):
    """Each block, padded so that a traceback gives its line in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        for block in BLOCK.finditer(text)
    ]


@pytest.fixture
def _sample_files(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    area = rng.integers(30, 200, 60)
    sales = pl.DataFrame({"id": range(60), "area": area, "price": 3 * area + rng.normal(0, 9, 60)})
    sales = sales.with_columns(city=np.tile(["Kobe", "Lima", "Oslo"], 20), shop=pl.col("id") % 7)
    for name in ("sales", "monday", "tuesday", "offers"):
        sales.sample(50, seed=len(name)).write_csv(f"{name}.csv")
    Path("sales.csv.gz").write_bytes(gzip.compress(Path("sales.csv").read_bytes()))
    Path("sales").mkdir()
    sales.write_parquet("sales/2024-01.parquet")
    german = sales.select(Preis="price", Fläche="area").write_csv(separator=";", decimal_comma=True)
    Path("export.csv.gz").write_bytes(gzip.compress(german.encode("cp1252")))


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.usefixtures("_sample_files")
def test_commands_run():
    page = (CHECKOUT / "docs" / "command-line.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    alias = 'gramian() { "$PYTHON" -m gramian "$@"; }\n'
    environment = os.environ | {"PYTHON": sys.executable}
    subprocess.run(["sh", "-ec", alias + script], env=environment, check=True)
    assert pl.read_csv("prices.csv").shape == (50, 2)


@pytest.mark.usefixtures("_sample_files")
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_examples_run(page):
    namespace = {"__name__": "__main__"}
    try:
        for block in blocks(page):
            exec(compile(block, str(page), "exec"), namespace)
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")
