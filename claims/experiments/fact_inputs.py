"""The shapes that inputs of all the papers share: prompts, and lists of facts."""

from typing import Annotated

from pydantic import AfterValidator, Field, StrictBool

from claimsuite import Input
from claimsuite.schema import Text, reject_repeats

from .domain import Domain, Fact
from .prompts import SLOT


def distinct_subjects(facts: tuple[Fact, ...]) -> tuple[Fact, ...]:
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


Facts = Annotated[tuple[Fact, ...], Field(min_length=1), AfterValidator(distinct_subjects)]


class Template(Input):
    template: Annotated[Text, AfterValidator(_has_one_slot)]


class Prompt(Template):
    """A `bare` prompt is shown without its exemplars."""

    exemplars: Facts
    bare: StrictBool | None = None


class Task(Prompt):
    items: Facts

    def domain(self, name: str) -> Domain:
        return Domain(name, self.template, self.exemplars, self.items, bare=bool(self.bare))


class Exemplar(Input):
    exemplar: Fact


class Items(Input):
    items: Facts


class RivalItems(Input):
    items: Annotated[tuple[Contested, ...], Field(min_length=1), AfterValidator(distinct_subjects)]


class DemonymItems(Input):
    items: Annotated[
        tuple[DoublyContested, ...], Field(min_length=1), AfterValidator(distinct_subjects)
    ]
