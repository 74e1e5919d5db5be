"""The shapes of the inputs in fixtures/circuit.toml and fixtures/morphology.toml."""

from typing import Annotated

from pydantic import AfterValidator, Field

from harness.datafiles import Count, Share, Table, Text, distinct
from harness.verdicts.inputs import Input

HeadName = Annotated[str, Field(pattern=r"^L\d+H\d+$")]
HeadNames = Annotated[tuple[HeadName, ...], Field(min_length=1), AfterValidator(distinct)]
Names = Annotated[tuple[Text, ...], Field(min_length=1), AfterValidator(distinct)]


class Checkpoint(Input):
    checkpoint: Count


class Heads(Input):
    heads: HeadNames


class RetrievalHeads(Heads):
    main: HeadNames


class ClassHeads(Input):
    demonym: HeadNames
    semantic: HeadNames


class Scales(Input):
    scales: tuple[Share, ...] = Field(min_length=2)


class Corruption(Input):
    word: Text


class ShortName(Table):
    full: Text
    short: Text


class ShortNames(Input):
    names: tuple[ShortName, ...]

    def of(self, name: str) -> str:
        return next((entry.short for entry in self.names if entry.full == name), name)


class Cutoff(Input):
    top: Count = Field(ge=1)


class Donor(Input):
    subject: Text


class Routings(Input):
    demonym: Names
    euro: Names
