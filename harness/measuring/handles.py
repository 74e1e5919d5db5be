"""How a test reaches the models, the SAEs and the corpus, and the note that is kept of that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from ..errors import NotApplicable, NotRequested, OutOfRoom, Unavailable
from ..inference.conventions import Conventions
from ..resources.devices import within_memory
from ..resources.pool import ResourcePool
from ..verdicts.evidence import Evidence
from ..verdicts.record import Absence, Missing

if TYPE_CHECKING:
    from ..resources.sae import Sae

T = TypeVar("T")

_KINDS: dict[type[Unavailable], Absence] = {
    NotRequested: "not_requested",
    OutOfRoom: "out_of_memory",
    NotApplicable: "not_applicable",
}


class Usage:
    """What one run of a test used, inside the present `claim.part()` or outside all, and missed."""

    def __init__(self, pool: ResourcePool, varied: Conventions | None) -> None:
        self.pool, self.varied = pool, varied
        self.evidence = Evidence()
        self.missing: list[Missing] = []
        self.conventions_read: set[str] = set()
        self.outside_parts: set[str] = set()
        self.in_part: set[str] | None = None
        self._calls: dict[tuple[str, str], dict[Hashable, int]] = defaultdict(dict)

    def add(self, evidence: Evidence, *resources: str) -> None:
        self.evidence.add(evidence)
        (self.outside_parts if self.in_part is None else self.in_part).update(resources)

    def own_title(self, resource: str, title: str, call: Hashable) -> str:
        """A second experiment under one title becomes "title (2)", so that both are kept."""
        calls = self._calls[resource, title]
        number = calls.setdefault(call, len(calls) + 1)
        return title if number == 1 else f"{title} ({number})"

    @contextmanager
    def reaching(self, resource: str) -> Iterator[None]:
        """Notes the resource as missing if it is, even if the test goes on to catch the error."""
        try:
            with within_memory(resource):
                yield
        except Unavailable as error:
            self.note_missing(error, resource)
            raise

    def note_missing(self, error: Unavailable, resource: str = "") -> None:
        absent = Missing(
            resource=resource, kind=_KINDS.get(type(error), "refused"), reason=str(error)
        )
        known = (m.reason == absent.reason and resource in ("", m.resource) for m in self.missing)
        if not any(known):
            self.missing.append(absent)


@dataclass(frozen=True)
class ResourceHandle:
    """A model's fixture, or the corpus's. Experiments run on it."""

    _resource: str
    _usage: Usage

    def run(self, title: str, experiment: Callable[..., T], *args: object) -> T:
        """The result of `experiment(runner, *args)`. For the corpus, `experiment(corpus, *args)`.

            margins = gpt2.run("margins", measure_margins, inputs.sentences)

        It runs once, however many claims ask for it, and again if an argument or a variable that it
        reads has changed. Its DataFrames and prompts go into the record under `title`.
        """
        usage, name = self._usage, self._resource
        key = usage.pool.key_of(experiment, args)
        title = usage.own_title(name, title, key)
        with usage.reaching(name):
            usage.pool.require([name])
            result, evidence = usage.pool.run(
                name,
                title,
                experiment,
                *args,
                varied=usage.varied,
                call_key=key,
                conventions_read=usage.conventions_read,
            )
        usage.add(evidence, name)
        return result


@dataclass(frozen=True)
class Saes:
    """The `sae` fixture: the SAE release in use."""

    _usage: Usage
    _needs: tuple[str, ...]

    @property
    def replicating(self) -> bool:
        """Whether it is another release than the suite's, in which its feature ids mean nothing."""
        return self._usage.pool.replicating

    def at(self, layer: int) -> Sae:
        """The SAE on the stream that enters this layer."""
        with self._usage.reaching(f"sae L{layer}"):
            sae, evidence = self._usage.pool.sae_for(layer, self._needs)
        self._usage.add(evidence, *evidence.resources)
        return sae
