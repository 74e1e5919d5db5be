"""What stands behind a verdict, in the form in which a worker sends it to the controller."""

import dataclasses
import json
from typing import Any

import pandas as pd
from pydantic import BaseModel

from .record import Asked, ClaimResult, Resource, SelfCheck


class Evidence(BaseModel):
    tables: dict[str, list[dict[str, Any]]] = {}
    checks: dict[str, SelfCheck] = {}
    resources: dict[str, Resource] = {}
    ties: dict[str, int] = {}
    experiments: dict[str, Asked] = {}

    def add(self, other: "Evidence") -> None:
        self.tables |= other.tables
        self.resources |= other.resources
        self.ties |= other.ties
        self.experiments |= other.experiments
        # Two workers may run one experiment; a pass in one must not hide a failure in the other.
        failed = {name: check for name, check in self.checks.items() if not check.ok}
        self.checks |= other.checks | failed


class Message(BaseModel):
    result: ClaimResult
    evidence: Evidence


def tables_of(name: str, result: object) -> dict[str, list[dict[str, Any]]]:
    """An experiment's DataFrame, or each DataFrame among the fields of its dataclass."""
    if dataclasses.is_dataclass(result):
        parts = {f"{name}: {f.name}": getattr(result, f.name) for f in dataclasses.fields(result)}
    else:
        parts = {name: result}
    return {title: rows_of(part) for title, part in parts.items() if isinstance(part, pd.DataFrame)}


def rows_of(table: pd.DataFrame) -> list[dict[str, Any]]:
    flat = table.reset_index(drop=table.index.names == [None])
    rows: list[dict[str, Any]] = json.loads(flat.to_json(orient="records", double_precision=15))
    return rows
