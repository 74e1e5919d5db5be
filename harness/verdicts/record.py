"""The run record, results.json: the only source of every report."""

import math
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel

from ..fingerprints import Stage
from .storage import read_stored

FORMAT = 1

Verdict = Literal["reproduced", "inconclusive", "contradicted", "not_run", "error"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Outcome = Literal["passed", "xfailed", "skipped", "failed"]
Provenance = Literal["printed", "recovered", "assumed"]
VariationKind = Literal["choice", "resample", "assumed", "placebo"]
ChartKind = Literal["lines", "dots", "heat"]
Rows = list[dict[str, Any]]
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

    @property
    def published_number(self) -> float | None:
        if isinstance(self.measured, int | float) and self.difference is not None:
            return round(self.measured - self.difference, 10)
        return None

    @property
    def points_as_printed(self) -> bool | None:
        """`direction_held`, or else whether a printed text or a printed sign holds."""
        if self.direction_held is not None or self.published is None:
            return self.direction_held
        if isinstance(self.measured, str):
            return self.ok
        if self.published[0] in "+-−–" and (target := self.published_number):
            return isinstance(self.measured, int | float) and self.measured * target > 0
        return False if self.measured is None else None

    @property
    def value(self) -> Measured:
        """The measurement, with a percentage as a fraction."""
        if self.percent and isinstance(self.measured, int | float):
            return self.measured / 100
        return self.measured


class FigureResult(Comparison):
    """`noise` is how far its `value` may move without drifting. A `stepwise` one can only jump."""

    name: str
    label: str
    noise: float
    stepwise: bool
    rests_on: list[str]
    assumed: list[str]
    fitted: str | None
    why: str | None
    discrepancy: str | None


class Trial(BaseModel):
    """Figures that were measured in another way than the verdict's, and do not bear on it."""

    held: bool
    figures: list[FigureResult]


class VersionResult(BaseModel):
    """A claim under one version of a variation. `reversed` names figures whose direction fails."""

    label: str
    values: dict[str, Measured] = {}
    reversed: list[str] = []
    problem: str | None = None


class VariationResult(BaseModel):
    """`versions` is a seeded sample if it has fewer than `possible`."""

    name: str
    kind: VariationKind
    about: str
    possible: int
    versions: list[VersionResult]


class Point(BaseModel):
    """`figure` names the claim's figure that this point measures, if any."""

    x: float | str
    y: float | None
    series: str = ""
    figure: str | None = None


class Chart(BaseModel):
    """In a heat map, `series` is the row and `y` the value."""

    title: str
    kind: ChartKind
    x: str
    y: str
    points: list[Point]


class Asked(BaseModel):
    """An experiment's prompts, and the token on which it scored each word.

    A `native` one used TransformerLens's own object, whose prompts are not recorded.
    """

    prompts: list[str]
    tokens: dict[str, str]
    bos: bool = True
    native: bool = False


class CrossCheck(BaseModel):
    """A printed figure beside what other printed figures imply for it."""

    about: str
    claims: list[str]
    printed: str
    recomputed: float
    agrees: bool


class Move(BaseModel):
    """A figure that is not what the baseline has."""

    label: str
    old: Measured
    new: Measured

    @property
    def size(self) -> float:
        old, new = _numbers(self.old), _numbers(self.new)
        if not old or len(old) != len(new):
            return math.inf
        return max(abs(one - other) for one, other in zip(old, new, strict=True))


def _numbers(value: Measured) -> list[float]:
    parts = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    )
    return [part for part in parts if isinstance(part, int | float)]


class ClaimResult(BaseModel):
    """`moved` beside an `unchanged` baseline means that one of `ties` went the other way."""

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
    exhibits: dict[str, Rows] = {}
    charts: list[Chart] = []
    variations: list[VariationResult] = []
    moved: list[Move] = []
    ties: dict[str, int] = {}
    needs: list[str] = []
    resources: list[str] = []
    experiments: list[str] = []
    tables: list[str] = []
    rerun: str = ""


class SelfCheck(BaseModel):
    """One that is `ok` with a `warning` is shown in the summary, and leaves the run green."""

    name: str
    ok: bool
    detail: str
    warning: bool = False


class Resource(BaseModel):
    """Where a model or the corpus came from, and how it was loaded.

    `pin` is the option that asks for this revision again, if the suite follows a branch.
    """

    source: str
    revision: str | None
    substitute: bool
    pin: str | None = None
    sha256: dict[str, str] = {}
    dtype: str | None = None
    processed: bool | None = None
    engine: str | None = None
    tf32: bool | None = None
    fingerprint: list[Stage] = []


class Environment(BaseModel):
    python: str
    platform: str
    packages: dict[str, str]
    device: str
    gpu: str | None
    device_warning: str | None = None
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
    """`partial`: some claims were not selected. `incomplete`: the run was cut short.

    `accept` is the command that makes its figures the baseline.
    """

    status: Literal["complete", "partial", "incomplete"]
    started: str
    accept: str


class Diagnosis(BaseModel):
    first_differences: list[str]
    changes: list[str]


class Record(BaseModel):
    format: int = FORMAT
    run: RunRecord
    environment: Environment
    papers: dict[str, PaperRecord]
    checks: list[SelfCheck]
    claims: list[ClaimResult]
    inputs: dict[str, InputRecord]
    tables: dict[str, Rows]
    experiments: dict[str, Asked] = {}
    cross_checks: list[CrossCheck] = []
    diagnosis: Diagnosis | None = None
    baseline_updated: bool = False

    @property
    def measured(self) -> list[ClaimResult]:
        return [claim for claim in self.claims if claim.figures]

    @property
    def drifted(self) -> list[ClaimResult]:
        return [claim for claim in self.claims if claim.baseline == "drifted"]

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
    return read_stored(Record, path)
