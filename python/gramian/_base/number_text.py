"""Text that looks like a number, and text that has strayed among numbers."""

THOUSANDS_GAPS = "' \u00a0\u202f"
# Wider than what parses: "$12", "(3)", "5%" and "12 kg" are refused, not taken for labels.
NUMBER_LIKE = (
    rf"[-+−(<>~$€£¥ ]*(?:\d[\d.,{THOUSANDS_GAPS}]*|[.,]\d+)(?:[eE][-+]?\d+)?"
    r"(?:[-)%$€£¥]| [^\s\d]{1,4}|[kcm]?[gm])?|[-+]?(?i:inf|infinity)"
)


def as_category(column: str) -> str:
    """How a formula says that a column holds labels."""
    return f"C({column})" if column.isidentifier() else f"C(`{column}`)"
