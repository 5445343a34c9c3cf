"""Files of any format as a stream of Arrow columns. Needs pyarrow.

    table = FileTable("logs/*.csv.gz", FileOptions(na="-"))
    table.columns                  # the first file's names; column1, column2, ... without a header
    table.find("PRICE")            # "price": the name as the file spells it, or None
    table.kind("price")            # "number", "time", "boolean", "text" or "other"
    for chunk in table.chunks(["price", "zip"], as_text=["zip"]):
        price, code = chunk.columns
        chunk.place(7)             # "logs/b.csv.gz, line 346"

A TypedFile keeps its own types. A column of text or of a workbook holds,
with null for a missing value:

    number     int64, uint64 or float64; the type can differ from chunk to chunk
    time       a timestamp in UTC without a zone, in µs or ns. Where offsets are written, it is a
               struct of that, `utc`, and of the `clock` as written.
    boolean    bool
    text       string, as is any column in `as_text`. A label is spelled alike in every chunk.

Bad input raises ValueError with a one-line message that names the file and the line, and a path
that can't be opened raises OSError.
"""

from .options import FileOptions
from .table import FileSource, FileTable

__all__ = ["FileOptions", "FileSource", "FileTable"]
