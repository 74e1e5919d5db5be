"""Repeats a sample of the batched engine's runs on the reference engine."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from .arrays import to_indices, to_numpy, unmasked
from .engines import Output, OutputSpec, Reference, Run
from .interventions import Intervention

if TYPE_CHECKING:
    from torch import Tensor

    from .model import Model

# As a share of the largest value. Batching gives about 1e-6; a wrong edit, 1e-2 or more.
ENGINE_TOLERANCE = 5e-5


class Sample:
    """One run for each read-out, kind of edit and way of computing it.

    `gaps` keeps each repeat's largest relative difference.
    """

    def __init__(self, model: Model) -> None:
        self.gaps: list[float] = []
        self._reference = Reference(model)
        self._coarseness = model.coarseness
        self._repeated: set[object] = set()
        self._waiting: dict[object, tuple[Run, OutputSpec, Output]] = {}

    def consider(self, run: Run, reading: OutputSpec, output: Output) -> None:
        edits = [_kinds(run.interventions), _kinds(run.background)]
        if run.path:
            edits += [_kinds(run.path.senders), frozenset(end.site for end in run.path.receivers)]
        way = (reading.sites, reading.all_logits, reading.tokens is None, *edits, output.resumed)
        if way not in self._repeated:
            self._waiting[way] = run, reading, output  # the last: a mix-up of rows spares the first

    def repeat(self) -> None:
        waiting, self._waiting = self._waiting, {}
        self._repeated |= waiting.keys()
        self.gaps += [self._gap(*chosen) for chosen in waiting.values()]

    def _gap(self, run: Run, reading: OutputSpec, output: Output) -> float:
        (repeat,) = self._reference([run], replace(reading, tokens=None))
        gaps = []
        if not reading.sites:
            asked = repeat.logits
            if reading.tokens is not None:
                asked = asked[:, to_indices(reading.tokens[output.index], asked.device)]
            gaps.append(_share(output.logits - asked, repeat.logits))
        for ours, theirs in zip(output.activations, repeat.activations, strict=True):
            ours, theirs = (last.where(unmasked(last), 0) for last in (ours[-1], theirs[-1]))
            # A share of the logits already allows for their size. One of an activation does not.
            gaps.append(_share(ours - theirs, theirs) / self._coarseness)
        return max(gaps)


def _kinds(edits: Iterable[Intervention]) -> frozenset[object]:
    """Single positions differ from prompt to prompt, and count as one kind."""
    return frozenset((type(edit), edit.positions.stop is None and edit.positions) for edit in edits)


def _share(difference: Tensor, whole: Tensor) -> float:
    return float(to_numpy(difference.abs().max() / whole.abs().max().clamp(min=1e-30)))
