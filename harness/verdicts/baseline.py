"""The last accepted value of each figure, with the run that it came from."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from .record import ClaimResult, Environment, InputRecord, Measured, Record
from .storage import read_stored, write_files


class _Strict(BaseModel):
    """An unknown key would be lost when the file is next written."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class AcceptedRun(_Strict):
    environment: Environment
    inputs: dict[str, str]

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(environment=record.environment, inputs=digests(record.inputs))


class AcceptedClaim(_Strict):
    """A percentage is kept as a fraction. `spans` has each rank's best and worst within noise."""

    run: str
    figures: dict[str, Measured]
    spans: dict[str, tuple[int, int]] = {}
    ties: dict[str, int] = {}

    @classmethod
    def of(cls, claim: ClaimResult, run: str) -> Self:
        return cls(
            run=run,
            figures={figure.name: figure.value for figure in claim.figures},
            spans={figure.name: figure.interval for figure in claim.figures if figure.interval},
            ties=claim.ties,
        )


class Baseline(_Strict):
    format: int = 1
    runs: dict[str, AcceptedRun]
    claims: dict[str, AcceptedClaim]

    @model_validator(mode="after")
    def _has_each_claims_run(self) -> Self:
        for claim_id, claim in self.claims.items():
            if claim.run not in self.runs:
                raise ValueError(f"{claim_id} names the run {claim.run}, which is missing")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_stored(cls, path) if path.exists() else cls(runs={}, claims={})

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(runs={}, claims={}).with_claims(record, record.measured)

    def with_claims(self, record: Record, accepted: list[ClaimResult]) -> Self:
        """Every other claim stays as it was, and a run is kept while a claim comes from it."""
        name = record.run.started
        while name in self.runs:
            name += "+"
        claims = self.claims | {claim.id: AcceptedClaim.of(claim, name) for claim in accepted}
        runs = self.runs | {name: AcceptedRun.of(record)}
        used = {claim.run for claim in claims.values()}
        return type(self)(
            runs={name: run for name, run in runs.items() if name in used},
            claims=dict(sorted(claims.items())),
        )

    def write(self, path: Path) -> None:
        data = {"format": self.format} | self.model_dump(mode="json", exclude_defaults=True)
        write_files("baseline", path.parent, {path.name: json.dumps(data, indent=1) + "\n"})


def digests(inputs: Mapping[str, InputRecord]) -> dict[str, str]:
    """Of the values alone: rewording what an input is about changes nothing."""
    texts = {name: json.dumps(entry.value, sort_keys=True) for name, entry in inputs.items()}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:12] for name, text in texts.items()}
