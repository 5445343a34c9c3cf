"""Draw the pictures of the guides from their own examples: `python docs/images/make_plots.py`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).parent
# A block of code, and the picture that comes straight after it, if one does.
EXAMPLE = re.compile(r"```python\n([^`]*)```(?:\s*!\[[^]]*\]\(images/([^)]*)\))?")

plt.switch_backend("Agg")
plt.rcParams["figure.figsize"] = 5.6, 3.8
namespace = {}
for page in ("plots.md", "penalties.md", "rolling-betas.md"):
    for code, picture in EXAMPLE.findall((HERE.parent / page).read_text(encoding="utf-8")):
        if picture or page == "rolling-betas.md":  # That guide's blocks build on each other.
            exec(code, namespace)
        if picture:
            plt.savefig(HERE / picture)
            plt.close("all")
