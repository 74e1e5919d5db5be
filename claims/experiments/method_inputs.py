"""The shapes of the inputs in fixtures/method.toml."""

import numpy as np
from pydantic import Field, StrictBool

from harness.datafiles import Count, Number, Text
from harness.inference.sites import Site
from harness.verdicts.inputs import Input, InputSet


class ExampleCounts(Input):
    most: Count = Field(ge=2)


class Selection(Input):
    currencies: tuple[Text, ...]
    languages: tuple[Text, ...]


class VectorSite(Input):
    layer: Count


class DoseRange(Input):
    highest: Number = Field(gt=0)
    quoted: Number = Field(gt=0)


class DoseGrid(Input):
    count: Count = Field(ge=2)


class ModelSizes(Input):
    Small: Text
    Medium: Text
    Large: Text
    XL: Text


class CorpusSample(Input):
    documents: Count = Field(ge=1)
    match_case: StrictBool


class VoidThreshold(Input):
    ratio: Number = Field(gt=1)


class MethodInputs(InputSet):
    example_counts: ExampleCounts
    demonym_items: Selection
    typing_rule: Input
    crossover_attractor: Input
    no_crossover_rule: Input
    vector_site: VectorSite
    dose_range: DoseRange
    dose_grid: DoseGrid
    model_sizes: ModelSizes
    ladder_lens: Input
    corpus_sample: CorpusSample
    void_threshold: VoidThreshold

    @property
    def site(self) -> Site:
        return Site(self.vector_site.layer, "resid_post")

    @property
    def doses(self) -> tuple[float, ...]:
        return tuple(np.linspace(0, self.dose_range.highest, self.dose_grid.count).tolist())
