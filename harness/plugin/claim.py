"""The objects that a test and its fixtures work with."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

from ..errors import InputError
from .collection import fixture_name
from .evidence import Evidence
from .lab import Lab

T = TypeVar("T")


class Claim:
    """Takes a test's measurements, and knows nothing of what is expected of them."""

    def __init__(self, lab: Lab, needs: tuple[str, ...]) -> None:
        self.measured: dict[str, object] = {}
        self.evidence = Evidence()
        self._lab = lab
        self._needs = needs

    def check(self, **figures: object) -> None:
        """Hand in figures by their names in expected/. They are judged when the test ends."""
        if repeated := figures.keys() & self.measured.keys():
            raise InputError(f"measured twice: {', '.join(sorted(repeated))}")
        self.measured |= figures

    def bench(self, resource: str) -> "Bench":
        if resource not in self._needs:
            raise InputError(f"reach {resource} through a fixture named {fixture_name(resource)}")
        return Bench(self._lab, resource, self.evidence)


@dataclass(frozen=True)
class Bench:
    """A model or the corpus, on which experiments run."""

    _lab: Lab
    _resource: str
    _evidence: Evidence

    def run(self, title: str, experiment: Callable[..., T], *args: Hashable) -> T:
        """The memoised result of `experiment(runner or corpus, *args)`.

        Its tables go into the run record under `title`.
        """
        result, evidence = self._lab.run(self._resource, title, experiment, *args)
        self._evidence.add(evidence)
        return result
