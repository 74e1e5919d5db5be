"""The shape of fixtures/."""

import random
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

import claimsuite as cs
from claimsuite import circuits
from claimsuite.schema import Count, Repeats, Table, Text, distinct

AUTHORS_SLOTS = {"[A]": "{IO}", "[B]": "{S}", "[PLACE]": "{place}", "[OBJECT]": "{object}"}


def _template(text: str) -> str:
    """The authors' own can be pasted as they are, with their slots and the answer at the end."""
    for theirs, ours in AUTHORS_SLOTS.items():
        text = text.replace(theirs, ours)
    text = text.removesuffix(" {IO}")
    if (text.count("{IO}"), text.count("{S}")) != (1, 2) or text.find("{IO}") > text.rfind("{S}"):
        raise ValueError("should name {S} and {IO}, and then {S} once more")
    return text


Words = Annotated[tuple[Text, ...], Field(min_length=1), AfterValidator(distinct)]
Heads = tuple[Text, ...]


class Sentences(cs.Input):
    templates: tuple[Annotated[Text, AfterValidator(_template)], ...] = Field(min_length=1)
    names: Words
    places: Words
    objects: Words


class Asides(cs.Input):
    templates: Words


class Sample(cs.Input):
    seed: Count
    prompts: Repeats
    scanned: Repeats
    scanned_deep: Repeats


class HeadClass(Table):
    at: Text
    heads: Heads


class Circuit(cs.Input):
    """With `shuffle`, a seed, it stands for a random circuit of the same size."""

    classes: dict[str, HeadClass]
    shuffle: Count | None = None

    def parts(self, heads: Iterable[str] | None = None) -> list[circuits.Component]:
        """These heads, or all of the circuit's, each at the position of its class."""
        at = {head: own.at for own in self.classes.values() for head in own.heads}
        swapped = dict(zip(at, at, strict=True))
        if self.shuffle is not None:
            every = [f"{layer}.{head}" for layer in range(12) for head in range(12)]
            random.Random(self.shuffle).shuffle(every)
            swapped = dict(zip(at, every, strict=False))
        chosen = at if heads is None else heads
        return [circuits.components([swapped[head]], at=at[head])[0] for head in chosen]

    def heads(self, name: str) -> Heads:
        return self.classes[name].heads


class Knockout(cs.Input):
    method: Literal["mean", "resample", "zero"]


class NaiveCircuit(cs.Input):
    heads: Heads


class GreedySets(cs.Input):
    sets: tuple[Heads, ...]


class MinimalitySets(cs.Input):
    removed: dict[str, Heads]


class RandomTokens(cs.Input):
    length: Repeats
    sequences: Repeats
    lowest: Count
    highest: Count


class Inputs(cs.InputSet):
    sentences: Sentences
    asides: Asides
    sample: Sample
    circuit: Circuit
    knockout: Knockout
    naive_circuit: NaiveCircuit
    greedy_sets: GreedySets
    minimality_sets: MinimalitySets
    random_tokens: RandomTokens

    def contests(self) -> Iterator[tuple[str, Mapping[str, str]]]:
        yield "sentences", {f"name {n}": name for n, name in enumerate(self.sentences.names, 1)}
