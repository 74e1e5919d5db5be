"""The shapes of the inputs in fixtures/method.toml."""

from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, StrictBool

from claimsuite import Input, InputSet, Site
from claimsuite.schema import Count, Index, Number, Repeats, Text

MOST_DOCUMENTS = 10_000_000  # more than OpenWebText has


class ExampleCounts(Input):
    most: Annotated[Repeats, Field(ge=2)]


class Selection(Input):
    currencies: tuple[Text, ...]
    languages: tuple[Text, ...]


class VectorSite(Input):
    layer: Index


class DoseRange(Input):
    highest: Number = Field(gt=0)
    quoted: Number = Field(gt=0)


class DoseGrid(Input):
    count: Annotated[Repeats, Field(ge=2)]


class ModelSizes(Input):
    Small: Text
    Medium: Text
    Large: Text
    XL: Text


class CorpusSample(Input):
    documents: Count = Field(ge=1, le=MOST_DOCUMENTS)
    match_case: StrictBool


class VoidThreshold(Input):
    ratio: Number = Field(gt=1)


Crossover = Literal["decisive", "earliest"]
Confidence = Literal[
    "the top token's probability",
    "the euro's probability",
    "the share of layers that the euro leads to the end",
]


class CrossoverRule(Input):
    kind: Crossover = "decisive"


class CrossoverAttractor(Input):
    """With "either", the higher one counts at each checkpoint. With "typed", the final winner."""

    follows: Literal["either", "typed", "rival", "demonym"] = "either"


class NoCrossoverRule(Input):
    counted: Literal["not at all", "as the last depth"] = "not at all"


class ConfidenceMeasure(Input):
    measure: Confidence = "the top token's probability"


class MethodInputs(InputSet):
    example_counts: ExampleCounts
    demonym_items: Selection
    typing_rule: Input
    crossover_rule: CrossoverRule = CrossoverRule(
        source="assumed",
        about="Which crossover paper 3's depths are.",
        readings={"kind": get_args(Crossover)},
    )
    crossover_attractor: CrossoverAttractor
    no_crossover_rule: NoCrossoverRule
    modes_per_domain: Input = Input(source="assumed", about="Each domain has both modes.")
    vector_site: VectorSite
    dose_range: DoseRange
    dose_grid: DoseGrid
    model_sizes: ModelSizes
    ladder_lens: Input
    confidence_measure: ConfidenceMeasure = ConfidenceMeasure(
        source="assumed",
        about="What it is to be more confidently wrong.",
        readings={"measure": get_args(Confidence)},
    )
    corpus_sample: CorpusSample
    void_threshold: VoidThreshold

    @property
    def site(self) -> Site:
        return Site(self.vector_site.layer, "resid_post")

    @property
    def doses(self) -> tuple[float, ...]:
        return tuple(np.linspace(0, self.dose_range.highest, self.dose_grid.count).tolist())
