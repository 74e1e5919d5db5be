"""The shape of fixtures/: a field for each input, and the domains that they make up."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, StrictBool, ValidationInfo, field_validator

from harness.analysis.prompts import SLOT
from harness.datafiles import Count, Number, Table, Text, reject_repeats
from harness.inference.sites import Site
from harness.verdicts.inputs import Input

from . import circuit_inputs as circuit
from . import sae_inputs as sae
from . import steering_inputs as steering
from .domain import Domain, Fact


def _distinct(facts: tuple[Fact, ...]) -> tuple[Fact, ...]:
    reject_repeats(fact.subject for fact in facts)
    return facts


def _has_one_slot(template: str) -> str:
    if template.count(SLOT) != 1:
        raise ValueError(f"should contain {SLOT} once")
    return template


class Contested(Fact):
    rival: Text


class DoublyContested(Contested):
    demonym: Text


class CityGroup(Table):
    subject: Text
    answer: Text
    rivals: tuple[Text, ...] = Field(min_length=1)


Facts = Annotated[tuple[Fact, ...], Field(min_length=1), AfterValidator(_distinct)]


class Template(Input):
    template: Annotated[Text, AfterValidator(_has_one_slot)]


class Prompt(Template):
    """A `bare` prompt is shown without its exemplars."""

    exemplars: Facts
    bare: StrictBool | None = None


class Exemplar(Input):
    exemplar: Fact


class Items(Input):
    items: Facts


class RivalItems(Input):
    items: Annotated[tuple[Contested, ...], Field(min_length=1), AfterValidator(_distinct)]


class DemonymItems(Input):
    items: Annotated[tuple[DoublyContested, ...], Field(min_length=1), AfterValidator(_distinct)]


class Task(Prompt):
    items: Facts

    def domain(self, name: str) -> Domain:
        return Domain(name, self.template, self.exemplars, self.items, bare=bool(self.bare))


class ExampleCounts(Input):
    most: Count = Field(ge=2)


class ReportedCounts(Input):
    counts: tuple[Count, ...] = Field(min_length=2)


class Subjects(Input):
    subjects: tuple[Text, ...] = Field(min_length=2)


class CityGroups(Input):
    groups: tuple[CityGroup, ...] = Field(min_length=1)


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


class Cooccurrence(Input):
    anchor: Text
    characters: Count = Field(ge=1)


class VoidThreshold(Input):
    ratio: Number = Field(gt=1)


# Lists that are joined into one, and so must not share a subject.
_CONTINUES = {
    "language_candidates_guessed": "language_candidates_named",
    "language_controls_guessed": "language_controls_named",
    "country_panel": "capital_candidates",
    "ladder_panel": "capital_candidates",
    "corpus_controls": "capital_candidates",
    "patching_control_guessed": "patching_control_named",
    "further_currencies": "currency_candidates",
}


class Inputs(sae.SaeInputs):
    MODELS = ("gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl")

    capital_prompt: Prompt
    capital_candidates: RivalItems
    capital_controls: Items

    currency_prompt: Prompt
    currency_later_exemplars: Items
    currency_candidates: DemonymItems
    currency_controls: Items

    language_prompt: Prompt
    language_later_exemplars: Items
    language_candidates_named: DemonymItems
    language_candidates_guessed: DemonymItems
    language_controls_named: Items
    language_controls_guessed: Items

    element_task: Task
    author_task: Task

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

    late_checkpoint: circuit.Checkpoint
    retrieval_heads: circuit.RetrievalHeads
    suppression_heads: circuit.Heads
    head_ablation: Input
    head_scales: circuit.Scales
    patching_rule: circuit.Corruption
    short_names: circuit.ShortNames
    long_name_corruption: Input
    patching_control_named: RivalItems
    patching_control_guessed: RivalItems
    top_heads: circuit.Cutoff
    mlp_donor: circuit.Donor
    correlated_cities: Input

    printed_doses: steering.Doses
    control_pool: Input
    steered_text: Input
    perplexity_budget: steering.Budget
    optimiser: steering.Optimiser

    further_currencies: RivalItems
    same_domain_items: circuit.Routings
    patching_pairs: Input
    capital_pairs: Exemplar
    top_components: circuit.Cutoff
    projection_rule: Input
    edge_rule: Input
    class_heads: circuit.ClassHeads
    class_ablation: Input

    failure_modes: sae.FailureModes

    @field_validator(*_CONTINUES)
    @classmethod
    def _adds_new_subjects(cls, later: Items, info: ValidationInfo) -> Items:
        if earlier := info.data.get(_CONTINUES[str(info.field_name)]):
            _distinct(earlier.items + later.items)
        return later

    @field_validator("example_counts")
    @classmethod
    def _has_the_exemplars(cls, counts: ExampleCounts, info: ValidationInfo) -> ExampleCounts:
        for domain in ("capital", "currency", "language"):
            prompt = info.data.get(f"{domain}_prompt")
            later = info.data.get(f"{domain}_later_exemplars")
            if prompt and (later or domain == "capital"):
                listed = len(prompt.exemplars) + len(later.items if later else ())
                if listed < counts.most:
                    raise ValueError(
                        f"most is {counts.most}, but {listed} {domain} exemplars are listed"
                    )
        return counts

    @field_validator("reported_counts")
    @classmethod
    def _are_asked(cls, reported: ReportedCounts, info: ValidationInfo) -> ReportedCounts:
        reject_repeats(reported.counts)
        if (asked := info.data.get("example_counts")) and max(reported.counts) > asked.most:
            raise ValueError(f"example-counts goes no higher than {asked.most}")
        return reported

    @field_validator("demonym_items")
    @classmethod
    def _selects_printed_candidates(cls, chosen: Selection, info: ValidationInfo) -> Selection:
        reject_repeats(chosen.currencies + chosen.languages)
        pools = {
            "currency_candidates": chosen.currencies,
            "language_candidates_named": chosen.languages,
        }
        for pool in pools.keys() & info.data.keys():
            if strangers := set(pools[pool]) - {fact.subject for fact in info.data[pool].items}:
                raise ValueError(f"{min(strangers)} is not in {pool.replace('_', '-')}")
        return chosen

    @field_validator("failure_modes")
    @classmethod
    def _sorts_the_capitals(cls, modes: sae.FailureModes, info: ValidationInfo) -> sae.FailureModes:
        if capitals := info.data.get("capital_candidates"):
            named = sorted(modes.late_override + modes.early_dominance)
            if named != sorted(fact.subject for fact in capitals.items):
                raise ValueError("should name each of capital-candidates once")
        return modes

    @property
    def capitals(self) -> Domain:
        return Domain(
            "capitals",
            self.capital_prompt.template,
            self.capital_prompt.exemplars,
            self.capital_candidates.items,
            self.capital_controls.items,
            bool(self.capital_prompt.bare),
        )

    @property
    def countries(self) -> Domain:
        return self._capitals_and(self.country_panel.items)

    @property
    def ladder_countries(self) -> Domain:
        return self._capitals_and(self.ladder_panel.items)

    @property
    def counted_cities(self) -> Domain:
        return self._capitals_and(self.corpus_controls.items)

    @property
    def patched_capitals(self) -> Domain:
        controls = self.patching_control_named.items + self.patching_control_guessed.items
        return self._capitals_and(controls)

    def _capitals_and(self, facts: tuple[Fact, ...]) -> Domain:
        return replace(self.capitals, candidates=self.capitals.candidates + facts)

    @property
    def currencies(self) -> Domain:
        return Domain(
            "currencies",
            self.currency_prompt.template,
            self.currency_prompt.exemplars + self.currency_later_exemplars.items,
            self.currency_candidates.items,
            self.currency_controls.items,
            bool(self.currency_prompt.bare),
        )

    @property
    def languages(self) -> Domain:
        return Domain(
            "languages",
            self.language_prompt.template,
            self.language_prompt.exemplars + self.language_later_exemplars.items,
            self.language_candidates_named.items + self.language_candidates_guessed.items,
            self.language_controls_named.items + self.language_controls_guessed.items,
            bool(self.language_prompt.bare),
        )

    @property
    def site(self) -> Site:
        return Site(self.vector_site.layer, "resid_post")

    @property
    def doses(self) -> tuple[float, ...]:
        return tuple(np.linspace(0, self.dose_range.highest, self.dose_grid.count).tolist())
