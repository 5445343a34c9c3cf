"""CSV, TSV and Parquet files as a stream of Polars frames. Needs Polars.

    table = FileTable("logs/*.csv.gz", FileOptions(na="-"))
    table.columns                  # the first file's names; column1, column2, ... without a header
    table.find("PRICE")            # "price": the name as the file spells it, or None
    table.kind("price")            # "number", "time", "boolean" or "text"
    for frame in table.frames(["price", "zip"], as_text=["zip"]):
        table.progress             # the fraction read, or None for a stream
    table.locate(12345)            # "logs/b.csv.gz, line 346"

What a frame holds, under the names asked for, with null (or NaN) for a missing value:

    number     Int64 or UInt64 where a frame's cells are all whole, else Float64; the dtype can
               differ from frame to frame. Parquet keeps its own integer and float dtypes.
    time       Datetime in UTC without a zone, in µs or ns. Parquet also gives Date and Duration.
    boolean    Boolean
    text       String, as is any column in `as_text`. A label is spelled alike in every frame.

A name can be anything, and Polars takes "*" and "^...$" for patterns even in a Series' own name:
get a column with `frame.get_column(name).alias("")`.

Bad input raises ValueError with a one-line message that names the file and the line, and a path
that can't be opened raises OSError.
"""

from .cells import Kind
from .options import FileOptions
from .table import FileSource, FileTable

__all__ = ["FileOptions", "FileSource", "FileTable", "Kind"]
