"""The shapes of the inputs in fixtures/circuit.toml and fixtures/morphology.toml."""

from typing import Annotated

from pydantic import AfterValidator, Field

from claimsuite import Input
from claimsuite.schema import Index, Repeats, Share, Table, Text, distinct

from .domain import Domain
from .domain_inputs import DomainInputs
from .fact_inputs import Exemplar, RivalItems

HeadName = Annotated[str, Field(pattern=r"^L\d+H\d+$")]
HeadNames = Annotated[tuple[HeadName, ...], Field(min_length=1), AfterValidator(distinct)]
Names = Annotated[tuple[Text, ...], Field(min_length=1), AfterValidator(distinct)]


class Checkpoint(Input):
    checkpoint: Index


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
    top: Repeats


class Donor(Input):
    subject: Text


class Routings(Input):
    demonym: Names
    euro: Names


class CircuitInputs(DomainInputs):
    late_checkpoint: Checkpoint
    retrieval_heads: RetrievalHeads
    suppression_heads: Heads
    head_ablation: Input
    head_scales: Scales
    patching_rule: Corruption
    short_names: ShortNames
    long_name_corruption: Input
    patching_control_named: RivalItems
    patching_control_guessed: RivalItems
    top_heads: Cutoff
    head_activity: Input = Input(
        source="assumed", about="A head's activity is the length of what it writes."
    )
    mlp_donor: Donor
    correlated_cities: Input

    further_currencies: RivalItems
    same_domain_items: Routings
    patching_pairs: Input
    capital_pairs: Exemplar
    top_components: Cutoff
    projection_rule: Input
    edge_rule: Input
    class_heads: ClassHeads
    class_ablation: Input

    @property
    def patched_capitals(self) -> Domain:
        controls = self.patching_control_named.items + self.patching_control_guessed.items
        return self.capitals_and(controls)
