"""Types for the keys of an `Input`. They read numbers and text as people type them."""

from harness.datafiles import (
    Count,
    Index,
    Number,
    Repeats,
    Share,
    Table,
    Text,
    distinct,
    reject_repeats,
)

__all__ = [
    "Count",
    "Index",
    "Number",
    "Repeats",
    "Share",
    "Table",
    "Text",
    "distinct",
    "reject_repeats",
]
