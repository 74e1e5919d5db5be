"""The prompts and item lists of each task, and the domains that they make up."""

from dataclasses import replace

from claimsuite import InputSet

from .domain import Domain, Fact
from .fact_inputs import DemonymItems, Items, Prompt, RivalItems, Task


class DomainInputs(InputSet):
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

    def capitals_and(self, facts: tuple[Fact, ...]) -> Domain:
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
    def domains(self) -> tuple[Domain, ...]:
        return self.capitals, self.languages, self.currencies
