"""Small text files, and ways to read back their rows."""

from functools import partial

import pytest

from gramian._files import FileOptions, FileTable, blocks, delimited, joining

CLEAN = "id,x,city\n1,0.5,Oslo\n2,-1.25,Rome\n3,20.0,Oslo\n"
ROWS = [(1, 0.5, "Oslo"), (2, -1.25, "Rome"), (3, 20.0, "Oslo")]


def table_fixture():
    """A fixture that opens some content as a file, whole and then in small blocks."""
    return pytest.fixture(_table, params=["whole", "small blocks"], name="table")


def _table(request, tmp_path, monkeypatch):
    if request.param == "small blocks":
        monkeypatch.setattr(blocks, "HEAD_BYTES", 3000)
        monkeypatch.setattr(blocks, "_TAIL_BYTES", 200)
        monkeypatch.setattr(delimited, "_BLOCK_BYTES", 3000)
        monkeypatch.setattr(joining, "_SMALL_BYTES", 0)

    def make(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return FileTable(path, FileOptions(**options))

    return make


def rows(table, columns=None, as_text=(), **more):
    chunks = table.chunks(columns or table.columns, as_text, **more)
    return [row for chunk in chunks for row in zip(*map(_cells, chunk.columns), strict=True)]


def _cells(column):
    return [x["utc"] if isinstance(x, dict) else x for x in column.to_pylist()]


def places(table, column, **more):
    chunks = table.chunks([column], **more)
    return [partial(x.place, row) for x in chunks for row in range(len(x.columns[0]))]


def long_file(count, changed=(), row="{0},{0}.5,a"):
    """Line n holds the number n."""
    lines = ["n,x,s", *(dict(changed).get(n, row.format(n)) for n in range(2, count + 1))]
    return "\n".join(lines) + "\n"
