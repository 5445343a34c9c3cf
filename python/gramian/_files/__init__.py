"""CSV, TSV and Parquet files as a stream of Polars columns. Needs Polars.

    table = FileTable("logs/*.csv.gz", FileOptions(na="-"))
    table.columns                  # the first file's names; column1, column2, ... without a header
    table.find("PRICE")            # "price": the name as the file spells it, or None
    table.kind("price")            # "number", "time", "boolean" or "text"
    for chunk in table.chunks(["price", "zip"], as_text=["zip"]):
        price, code = chunk.columns
        chunk.place(7)             # "logs/b.csv.gz, line 346"

What a column holds, with null (or NaN) for a missing value:

    number     Int64 or UInt64 where a chunk's cells are all whole, else Float64; the dtype can
               differ from chunk to chunk. Parquet keeps its own integer and float dtypes.
    time       Datetime in UTC without a zone, in µs or ns. Parquet keeps its own temporal dtypes.
    boolean    Boolean
    text       String, as is any column in `as_text`. A label is spelled alike in every chunk.

Bad input raises ValueError with a one-line message that names the file and the line, and a path
that can't be opened raises OSError.
"""

from .options import FileOptions
from .table import FileSource, FileTable

__all__ = ["FileOptions", "FileSource", "FileTable"]
