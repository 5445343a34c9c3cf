"""Runs the examples of the manual. As a script, it rewrites the output and pictures of its pages.

A `text` block straight after an example shows what that prints. A picture straight after either
shows what it draws. Blocks of shell are examples only on the page of the command line.
"""

import contextlib
import gzip
import io
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import polars as pl

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [*CHECKOUT.glob("README.md"), *sorted(CHECKOUT.glob("docs/*.md"))]
COMMANDS = CHECKOUT / "docs" / "command-line.md"
EXAMPLE = re.compile(
    r"^(?P<indent> *)```(?P<language>python|sh) *\n(?P<code>.*?)^(?P=indent)```\n"
    r"(?:\n```text\n(?P<shown>.*?)^```\n)?"
    r"(?:\n!\[[^]]*\]\((?P<picture>images/[^)]*\.png)\))?",
    re.MULTILINE | re.DOTALL,
)


def write_sample_files():
    """The files that the examples name, in the working folder."""
    rng = np.random.default_rng(0)
    area = rng.integers(30, 200, 60)
    sales = pl.DataFrame({"id": range(60), "area": area, "price": 3 * area + rng.normal(0, 9, 60)})
    sales = sales.with_columns(city=np.tile(["Kobe", "Lima", "Oslo"], 20), shop=pl.col("id") % 7)
    for name in ("sales", "monday", "tuesday", "offers"):
        sales[rng.permutation(60)[:50]].write_csv(f"{name}.csv")
    Path("sales.csv.gz").write_bytes(gzip.compress(Path("sales.csv").read_bytes()))
    Path("sales").mkdir()
    sales.write_parquet("sales/2024-01.parquet")


def examples(page):
    language = "sh" if page == COMMANDS else "python"
    found = EXAMPLE.finditer(page.read_text(encoding="utf-8"))
    return [example for example in found if example["language"] == language]


def run_shell(script):
    aliases = 'python() { "$PYTHON" "$@"; }\ngramian() { python -m gramian "$@"; }\n'
    environment = os.environ | {"PYTHON": sys.executable}
    return subprocess.check_output(["sh", "-ec", aliases + script], env=environment, text=True)


def run(page):
    """Each example's match and what it printed, in order and in one namespace."""
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for example in examples(page):
        if example["language"] == "sh":
            yield example, run_shell(example["code"])
            continue
        # The padding makes a traceback give the line in the page.
        padding = "\n" * text.count("\n", 0, example.start("code"))
        code = compile(padding + textwrap.dedent(example["code"]), str(page), "exec")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, namespace)
        yield example, printed.getvalue()


def refresh(page):
    import matplotlib.pyplot as plt

    plt.switch_backend("Agg")
    plt.rcParams["figure.figsize"] = 5.6, 3.8
    text, pieces, done = page.read_text(encoding="utf-8"), [], 0
    for example, printed in run(page):
        if example["shown"] is not None:
            lines = [line.rstrip() + "\n" for line in printed.splitlines()]
            pieces += [text[done : example.start("shown")], *lines]
            done = example.end("shown")
        if example["picture"]:
            plt.savefig(page.parent / example["picture"])
        plt.close("all")
    page.write_text("".join(pieces) + text[done:], encoding="utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            write_sample_files()
            refresh(page)
