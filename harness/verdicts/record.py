"""The run record, results.json: the only source of every report."""

import json
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ValidationError

from ..datafiles import read_text
from ..errors import InputError

FORMAT = 1

Verdict = Literal["reproduced", "inconclusive", "contradicted", "not_run", "error"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Outcome = Literal["passed", "xfailed", "skipped", "failed"]
Provenance = Literal["printed", "recovered", "assumed"]
Measured = int | float | str | list[str] | list[float] | dict[str, float | None] | None


class Comparison(BaseModel):
    """A measurement beside what was expected of it. Numbers are in the printed unit."""

    published: str | None = None
    condition: str | None = None
    measured: Measured
    percent: bool = False
    interval: tuple[int, int] | None = None
    difference: float | None = None
    tolerance: float | None = None
    ok: bool
    direction_held: bool | None = None


class FigureResult(Comparison):
    name: str
    label: str
    rests_on: list[str]
    assumed: list[str]
    fitted: str | None
    why: str | None
    discrepancy: str | None


class Trial(BaseModel):
    """Figures that were measured in another way than the verdict's, and do not bear on it."""

    held: bool
    figures: list[FigureResult]


class ClaimResult(BaseModel):
    id: str
    verdict: Verdict
    outcome: Outcome
    baseline: Literal["unchanged", "drifted", "none"] = "none"
    reason: str | None
    paper: str
    topic: str
    section: str
    finding: str
    headline: bool
    superseded: str | None
    note: str | None
    rests_on: list[str]
    figures: list[FigureResult]
    alternatives: dict[str, Trial] = {}
    replication: Trial | None = None
    exhibits: dict[str, list[dict[str, Any]]] = {}
    needs: list[str] = []
    tables: list[str] = []
    rerun: str = ""


class SelfCheck(BaseModel):
    name: str
    ok: bool
    detail: str


class Resource(BaseModel):
    """Where a model or the corpus came from, and how it was loaded."""

    source: str
    revision: str | None
    substitute: bool
    sha256: dict[str, str] = {}
    dtype: str | None = None
    processed: bool | None = None
    engine: str | None = None
    tf32: bool | None = None


class Environment(BaseModel):
    python: str
    platform: str
    packages: dict[str, str]
    device: str
    gpu: str | None
    dtype: str
    tf32: bool
    engine: str
    sae_release: str
    commit: str | None
    dirty: bool | None
    resources: dict[str, Resource] = {}


class InputRecord(BaseModel):
    source: Provenance
    about: str
    value: dict[str, Any]


class PaperRecord(BaseModel):
    title: str
    findings: int
    claims_in_suite: int


class RunRecord(BaseModel):
    """`partial`: some claims were not selected. `incomplete`: the run was cut short."""

    status: Literal["complete", "partial", "incomplete"]
    started: str


class Record(BaseModel):
    format: int = FORMAT
    run: RunRecord
    environment: Environment
    papers: dict[str, PaperRecord]
    checks: list[SelfCheck]
    claims: list[ClaimResult]
    inputs: dict[str, InputRecord]
    tables: dict[str, list[dict[str, Any]]]

    @property
    def problems(self) -> list[str]:
        """Whatever makes the run red."""
        problems = [
            f"Self-check failed: {check.name}: {check.detail}"
            for check in self.checks
            if not check.ok
        ]
        if failed := sum(claim.outcome == "failed" for claim in self.claims):
            problems.append(f"{failed} of {len(self.claims)} claims failed.")
        if not any(claim.figures or claim.replication for claim in self.claims):
            problems.append("Nothing was measured.")
        if self.run.status == "incomplete":
            problems.append("This run is incomplete: it was interrupted, or a worker crashed.")
        return problems


def read_record(path: Path) -> Record:
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path}: not a claimsuite record: it has no format number")
    if version > FORMAT:
        raise InputError(f"{path}: format {version} is newer than this claimsuite; upgrade it")
    try:
        return Record.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise InputError(f"{path}: {key}: {problem['msg']}") from error
