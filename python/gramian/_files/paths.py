"""The files that a path, a folder or a glob stands for."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

# What Spark, Dask and Excel leave beside their files.
_NO_DATA = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_\d+|~\$.+")


def expand_all(patterns: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Several may be what a shell has made of one glob."""
    return [
        path for pattern in list(filter(_is_data, patterns)) or patterns for path in expand(pattern)
    ]


def _is_data(path: str | os.PathLike[str]) -> bool:
    return not _NO_DATA.fullmatch(os.path.basename(path))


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
    found = [folder + name for name in sorted(found) if _is_data(name)]
    if paths := list(filter(os.path.isfile, found)):
        return paths
    folders = filter(os.path.isdir, found)  # With `**`, one may be within another.
    if paths := list(dict.fromkeys(path for name in folders for path in _data_files(name))):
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
