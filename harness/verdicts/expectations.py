"""Loads expected/: the papers, the noise floors, and what must hold of each claim."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, StrictBool

from ..datafiles import Count, Number, Table, Text, load, toml_files
from ..errors import InputError
from .figures import AnyFigure
from .record import InputRecord

CROSS_CHECKS_FILE = "cross-checks.toml"

Slug = Annotated[str, Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")]


class Paper(Table):
    """`findings` counts them all, tested or not. `topics` gives each file a heading."""

    prefix: Slug
    title: Text
    findings: Count
    topics: dict[Slug, Text] = Field(default_factory=dict)


class NoiseFloor(Table):
    floor: Number = Field(ge=0)
    why: Text


class ClaimTable(Table):
    section: Text
    finding: Text
    headline: StrictBool = False
    replicates: StrictBool = False
    superseded: Text | None = None
    note: Text | None = None
    rests_on: tuple[Text, ...]
    figures: dict[str, AnyFigure] = Field(min_length=1)

    def inputs_of(self, figure: str) -> tuple[str, ...]:
        own = self.figures[figure].rests_on
        return self.rests_on if own is None else own


@dataclass(frozen=True)
class Expectation:
    id: str
    paper: str
    topic: str
    path: Path
    table: ClaimTable
    assumed_inputs: frozenset[str]

    @property
    def slug(self) -> str:
        return self.id.rpartition(".")[2]


@dataclass(frozen=True)
class Expectations:
    papers: dict[str, Paper]
    floors: dict[str, float]
    claims: dict[str, Expectation]


def load_expectations(folder: Path, inputs: Mapping[str, InputRecord]) -> Expectations:
    papers_file, noise_file = folder / "papers.toml", folder / "noise.toml"
    papers = load(dict[Slug, Paper], papers_file)
    floors = {unit: noise.floor for unit, noise in load(dict[str, NoiseFloor], noise_file).items()}
    if "logit" not in floors:
        raise InputError(f"{noise_file}: logit: missing")
    topics = {
        folder / name / f"{topic}.toml": (name, f"{paper.prefix}.{topic}", heading)
        for name, paper in papers.items()
        for topic, heading in paper.topics.items()
    }
    for path in toml_files(folder):
        if path not in (papers_file, noise_file, folder / CROSS_CHECKS_FILE, *topics):
            raise InputError(f"{path}: not among the topics in {papers_file}")

    assumed = frozenset(name for name, record in inputs.items() if record.source == "assumed")
    claims: dict[str, Expectation] = {}
    for path, (paper, prefix, heading) in topics.items():
        for slug, table in load(dict[Slug, ClaimTable], path, {"floors": floors}).items():
            claim = Expectation(f"{prefix}.{slug}", paper, heading, path, table, assumed)
            if claim.id in claims:
                raise InputError(f"{path}: {slug}: duplicate id, also in {claims[claim.id].path}")
            _check_references(claim, inputs)
            claims[claim.id] = claim
    return Expectations(papers, floors, claims)


def _check_references(claim: Expectation, inputs: Mapping[str, InputRecord]) -> None:
    def refuse(key: str, problem: str) -> InputError:
        return InputError(f"{claim.path}: {claim.slug}.{key}: {problem}")

    figures = {f"figures.{name}.": figure for name, figure in claim.table.figures.items()}
    for key, owner in {"": claim.table, **figures}.items():
        for name in owner.rests_on or ():
            if name not in inputs:
                raise refuse(f"{key}rests_on", f'fixtures/ has no input "{name}"')
    for name, figure in claim.table.figures.items():
        rests_on = claim.table.inputs_of(name)
        if figure.fitted and figure.fitted not in rests_on:
            raise refuse(f"figures.{name}.fitted", "should name an input that the figure rests on")
        if figure.discrepancy and claim.assumed_inputs.intersection(rests_on):
            problem = "a figure on assumed inputs can't be contradicted; use the claim's `note`"
            raise refuse(f"figures.{name}.discrepancy", problem)
