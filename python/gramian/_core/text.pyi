class Survey:
    lines: int
    fields: int
    quoted: bool
    open_quote: bool
    hashed: bool
    faint: bool
    def __init__(self, block: bytes, separator: str = ",") -> None: ...
