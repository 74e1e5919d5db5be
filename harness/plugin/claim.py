"""The objects that a test and its fixtures work with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from ..errors import InputError, first_line
from ..inference.conventions import Conventions
from ..resources.pool import ResourcePool
from ..resources.spec import SAE
from ..verdicts.evidence import Evidence, rows_of
from ..verdicts.record import Chart, ChartKind, Point, SelfCheck
from .collection import fixture_name

if TYPE_CHECKING:
    from ..resources.sae import Sae

T = TypeVar("T")


class Claim:
    """Takes a test's measurements, and knows nothing of what is expected of them."""

    def __init__(
        self,
        pool: ResourcePool,
        needs: tuple[str, ...],
        varied: Conventions | None = None,
        *,
        thorough: bool = False,
    ) -> None:
        self._thorough = thorough
        self.charts: list[Chart] = []
        self._varied = varied
        self.measured: dict[str, object] = {}
        self.alternatives: dict[str, dict[str, object]] = {}
        self.exhibits: dict[str, list[dict[str, Any]]] = {}
        self.evidence = Evidence()
        self._pool = pool
        self._needs = needs

    def check(self, **figures: object) -> None:
        """Hand in figures by their names in expected/. They are judged when the test ends."""
        _add(self.measured, **figures)

    def readings(self, results: Mapping[str, T]) -> Iterator[tuple[Callable[..., None], T]]:
        """Pairs each reading's result with its own `check`. The first reading sets the verdict."""
        for position, (reading, result) in enumerate(results.items()):
            figures = self.alternatives.setdefault(reading, {}) if position else self.measured
            yield partial(_add, figures), result

    def show(self, title: str, table: pd.DataFrame) -> None:
        """Put a small table into the report, under the claim. Nothing in it is judged."""
        self.exhibits[title] = rows_of(table)

    def show_if_thorough(
        self, title: str, resource: str, experiment: Callable[..., pd.DataFrame], *args: Hashable
    ) -> None:
        """A table that is worth its time under --robustness, and that no verdict may feel."""
        if self._thorough:
            try:
                table, _ = self._pool.run(resource, title, experiment, *args, varied=Conventions())
            except Exception as error:
                table = pd.DataFrame([{"could not be measured": first_line(error)}])
            self.show(title, table)

    def plot(
        self, title: str, points: Iterable[Point], *, x: str, y: str, kind: ChartKind = "lines"
    ) -> None:
        """Put a chart into the report, which lays the published figures over their points."""
        self.charts.append(Chart(title=title, kind=kind, x=x, y=y, points=list(points)))

    def self_check(self, name: str, ok: bool, detail: str) -> None:
        self.evidence.checks[name] = SelfCheck(name=name, ok=ok, detail=detail)

    def bench(self, resource: str) -> ResourceHandle:
        self._check_declared(resource)
        return ResourceHandle(self._pool, resource, self.evidence, self._varied)

    def saes(self) -> Saes:
        self._check_declared(SAE)
        return Saes(self._pool, self.evidence)

    def _check_declared(self, resource: str) -> None:
        if resource not in self._needs:
            raise InputError(f"reach {resource} through a fixture named {fixture_name(resource)}")


def _add(measured: dict[str, object], /, **figures: object) -> None:
    if repeated := figures.keys() & measured.keys():
        raise InputError(f"measured twice: {', '.join(sorted(repeated))}")
    measured |= figures


@dataclass(frozen=True)
class ResourceHandle:
    """A model or the corpus, on which experiments run."""

    _pool: ResourcePool
    _resource: str
    _evidence: Evidence
    _varied: Conventions | None

    def run(self, title: str, experiment: Callable[..., T], *args: Hashable) -> T:
        """The memoised result of `experiment(runner or corpus, *args)`.

        Its tables go into the run record under `title`.
        """
        result, evidence = self._pool.run(
            self._resource, title, experiment, *args, varied=self._varied
        )
        self._evidence.add(evidence)
        return result


@dataclass(frozen=True)
class Saes:
    """The SAE release in use."""

    _pool: ResourcePool
    _evidence: Evidence

    @property
    def replicating(self) -> bool:
        """Whether it is another release than the papers', so that their feature ids are void."""
        return self._pool.replicating

    def at(self, layer: int) -> Sae:
        dictionary, evidence = self._pool.saes.at(layer)
        self._evidence.add(evidence)
        return dictionary
