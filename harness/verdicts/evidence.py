"""What stands behind a verdict: its rows, prompts, resources and self-checks."""

import dataclasses
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel

from .record import Asked, ClaimResult, Resource, SelfCheck
from .rows import numbered, rows_of

T = TypeVar("T")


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
        for check in other.checks.values():
            self.add_check(check)

    def add_check(self, check: SelfCheck) -> None:
        """Two workers may run one experiment; a pass in one must not hide the other's failure."""
        both = (check, self.checks.get(check.name, check))
        self.checks[check.name] = min(both, key=lambda one: (one.ok, not one.warning))

    def add_for(self, claim: ClaimResult, own: "Evidence") -> None:
        """Adds a claim's evidence. If another claim has other rows under a title, both are kept."""
        claim.tables = [file_under(title, rows, self.tables) for title, rows in own.tables.items()]
        claim.experiments = [
            file_under(*pair, self.experiments) for pair in own.experiments.items()
        ]
        self.add(Evidence(checks=own.checks, resources=own.resources))


def file_under(title: str, content: T, filed: dict[str, T]) -> str:
    """Puts it under its title, or under "title (2)" if something else is there, and says which."""
    return next(name for name in numbered(title) if filed.setdefault(name, content) == content)


def tables_of(name: str, result: object) -> dict[str, list[dict[str, Any]]]:
    """An experiment's DataFrame, or each DataFrame among the fields of its dataclass."""
    if dataclasses.is_dataclass(result):
        parts = {f"{name}: {f.name}": getattr(result, f.name) for f in dataclasses.fields(result)}
    else:
        parts = {name: result}
    return {title: rows_of(part) for title, part in parts.items() if isinstance(part, pd.DataFrame)}
