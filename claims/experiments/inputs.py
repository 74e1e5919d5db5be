"""All of fixtures/ in one object, with the checks that span several inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydantic import ValidationInfo, field_validator

from claimsuite.schema import reject_repeats

from .circuit_inputs import CircuitInputs
from .city_inputs import CityInputs, ReportedCounts
from .domain import Domain, Fact
from .domain_inputs import DomainInputs
from .fact_inputs import Items, distinct_subjects
from .method_inputs import ExampleCounts, MethodInputs, Selection
from .sae_inputs import FailureModes, SaeInputs
from .steering_inputs import SteeringInputs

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


class Inputs(SteeringInputs, CircuitInputs, CityInputs, MethodInputs, DomainInputs, SaeInputs):
    """Its bases are validated from last to first, and a check sees only what came before it."""

    MODELS = ("gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl")

    failure_modes: FailureModes

    @property
    def l11_domains(self) -> tuple[Domain, ...]:
        """Those from which paper 5 derives its vectors at layer 11."""
        if self.l11_currencies.candidates == "paper 3's eight":
            return self.domains
        twelve = self.currencies.candidates + self.further_currencies.items
        return self.capitals, self.languages, replace(self.currencies, candidates=twelve)

    def contests(self) -> Iterator[tuple[str, Mapping[str, str]]]:
        """For each fact of each input, the input's name and the fact's competing words by role."""
        for name, field in type(self).model_fields.items():
            for _, value in getattr(self, name):
                for entry in value if isinstance(value, tuple) else (value,):
                    if isinstance(entry, Fact):
                        yield field.alias or name, entry.contenders

    @field_validator(*_CONTINUES)
    @classmethod
    def _adds_new_subjects(cls, later: Items, info: ValidationInfo) -> Items:
        if earlier := info.data.get(_CONTINUES[str(info.field_name)]):
            distinct_subjects(earlier.items + later.items)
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
    def _sorts_the_capitals(cls, modes: FailureModes, info: ValidationInfo) -> FailureModes:
        if capitals := info.data.get("capital_candidates"):
            named = sorted(modes.late_override + modes.early_dominance)
            if named != sorted(fact.subject for fact in capitals.items):
                raise ValueError("should name each of capital-candidates once")
        return modes
