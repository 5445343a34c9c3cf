"""Draw the pictures of docs/plots.md from its own examples: `python docs/images/make_plots.py`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).parent
# A block of code, and the picture that comes straight after it, if one does.
EXAMPLE = re.compile(r"```python\n([^`]*)```(?:\s*!\[[^]]*\]\(images/([^)]*)\))?")

plt.switch_backend("Agg")
plt.rcParams["figure.figsize"] = 5.6, 3.8
namespace = {}
for code, picture in EXAMPLE.findall((HERE.parent / "plots.md").read_text(encoding="utf-8")):
    if picture:
        exec(code, namespace)
        plt.savefig(HERE / picture)
        plt.close("all")
