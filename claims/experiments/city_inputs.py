"""The shapes of the inputs in fixtures/cities.toml."""

from pydantic import Field

from harness.datafiles import Count, Table, Text
from harness.verdicts.inputs import Input

from .domain import Domain
from .domain_inputs import DomainInputs
from .fact_inputs import Items, RivalItems, Template
from .method_inputs import CorpusSample


class ReportedCounts(Input):
    counts: tuple[Count, ...] = Field(min_length=2)


class Subjects(Input):
    subjects: tuple[Text, ...] = Field(min_length=2)


class CityGroup(Table):
    subject: Text
    answer: Text
    rivals: tuple[Text, ...] = Field(min_length=1)


class CityGroups(Input):
    groups: tuple[CityGroup, ...] = Field(min_length=1)


class Cooccurrence(Input):
    anchor: Text
    characters: Count = Field(ge=1)


class CityInputs(DomainInputs):
    country_panel: Items
    reported_counts: ReportedCounts
    ladder_panel: Items
    reversed_prompt: Template
    city_sample: CorpusSample
    corpus_controls: RivalItems
    cooccurrence: Cooccurrence
    name_average: Input
    error_city_groups: CityGroups
    control_city_groups: CityGroups
    direction_countries: Subjects
    embedding_steering: Input

    @property
    def countries(self) -> Domain:
        return self.capitals_and(self.country_panel.items)

    @property
    def ladder_countries(self) -> Domain:
        return self.capitals_and(self.ladder_panel.items)

    @property
    def counted_cities(self) -> Domain:
        return self.capitals_and(self.corpus_controls.items)
