"""The files that a path, a folder or a glob stands for."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path


def expand(pattern: str | os.PathLike[str]) -> list[str]:
    """What exists is taken literally, so a folder named "run [2]" needs no escapes."""
    path = Path(pattern).expanduser()
    if os.fspath(pattern) and path.is_dir():
        if paths := list(_data_files(str(path))):
            return paths
        raise FileNotFoundError(f"the folder {path} has no files of data")
    if os.fspath(pattern) and path.exists():
        return [str(path)]
    root = next((parent for parent in path.parents if parent.is_dir()), path)
    found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)
    folder = os.path.join(root, "") if root.parts else ""  # A Path for each would be slow.
    if paths := [folder + name for name in sorted(found) if os.path.isfile(folder + name)]:
        return paths
    raise FileNotFoundError(f"no file matches {os.fspath(pattern)!r}")


def _data_files(folder: str) -> Iterator[str]:
    """In sorted order, without hidden or empty files, Spark's `_SUCCESS` or Excel's locks."""
    with os.scandir(folder) as listed:
        entries = sorted(listed, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name in ("_delta_log", ".hoodie"):
            raise ValueError(
                f"{folder} is a table with a log, and its files may hold deleted rows: open it "
                "with its own library, and pass an Arrow dataset or a LazyFrame"
            )
        is_partition = "=" in entry.name and entry.is_dir()
        if entry.name.startswith((".", "~$")) or (entry.name[0] == "_" and not is_partition):
            continue
        if entry.is_dir():
            yield from _data_files(entry.path)
        elif entry.stat().st_size:
            yield entry.path
