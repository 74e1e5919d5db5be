"""What each run's edits change in the unedited pass.

To learn that, the host must wait for the device. So a whole batch of runs is compared there, and
the host waits once for all their answers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from .batches import in_batches, waiting_room
from .interventions import Intervention, ScaleFeatures, edited, with_each_scaling
from .jobs import Job
from .passes import Pass
from .sites import Site

if TYPE_CHECKING:
    from jaxtyping import Float
    from torch import Tensor

    from .model import Model

EditsOf = Callable[[Job], Sequence[Intervention]]


@dataclass(frozen=True)
class Change:
    """A site's edited activation, and the first position at which it differs."""

    after: Float[Tensor, "pos ..."]
    start: int


# In the order in which the model reaches the sites. It is empty if the edits change nothing.
Changes = dict[Site, Change]


def with_changes(
    model: Model, unedited: Pass, jobs: Iterable[Job], edits_of: EditsOf = attrgetter("edits")
) -> Iterator[tuple[Job, Changes]]:
    """The jobs, in their order. Each site is edited as if no earlier one had been."""
    compare = partial(_compare, unedited, edits_of)
    for waiting in _filling(waiting_room(model), unedited, jobs, edits_of):
        for batch, changes in in_batches(waiting, len(waiting), compare):
            yield from zip(batch, changes, strict=True)


def _filling(
    room: int, unedited: Pass, jobs: Iterable[Job], edits_of: EditsOf
) -> Iterator[list[Job]]:
    """As many jobs at a time as fill `room` bytes with their edited activations."""
    sizes = {site: rows.nbytes // len(rows) for site, rows in unedited.activations.items()}
    waiting, taken = [], 0
    for job in jobs:
        waiting.append(job)
        taken += sum(sizes[site] for site in {edit.site for edit in edits_of(job)})
        if taken >= room:
            yield waiting
            waiting, taken = [], 0
    if waiting:
        yield waiting


def _compare(unedited: Pass, edits_of: EditsOf, jobs: Sequence[Job]) -> list[Changes]:
    import torch

    changes: list[Changes] = [{} for _ in jobs]
    places, differences = [], []
    for site, numbers, afters in _edit(unedited, edits_of, jobs):
        before = unedited.activations[site][jobs[numbers[0]].row]
        differences.append((afters != before).flatten(2).any(dim=2))
        places += [(number, site, afters, row) for row, number in enumerate(numbers)]
    if not places:
        return changes

    answers = torch.cat(differences).tolist()
    for (number, site, afters, row), differs in zip(places, answers, strict=True):
        if afters.requires_grad:  # adding zeros changes nothing, but has a gradient
            spans = (edit.positions.span() for edit in edits_of(jobs[number]) if edit.site == site)
            start = min(span.indices(len(differs))[0] for span in spans)
            changes[number][site] = Change(afters[row], start)
        elif any(differs):
            changes[number][site] = Change(afters[row], differs.index(True))
    return [{site: found[site] for site in sorted(found)} for found in changes]


def _edit(
    unedited: Pass, edits_of: EditsOf, jobs: Sequence[Job]
) -> Iterator[tuple[Site, list[int], Float[Tensor, "job pos ..."]]]:
    """A site, the numbers of some jobs that have the same row, and their edited activations.

    Edits that scale one SAE's features at the same positions share the encoding of the stream.
    """
    scalings: dict[object, dict[int, ScaleFeatures]] = defaultdict(dict)
    for number, job in enumerate(jobs):
        by_site = defaultdict(list)
        for edit in edits_of(job):
            by_site[edit.site].append(edit)
        for site, edits in by_site.items():
            first = edits[0]
            if len(edits) == 1 and type(first) is ScaleFeatures:  # a subclass may do anything
                scalings[job.row, first.dictionary, first.positions][number] = first
            else:
                yield site, [number], edited(unedited.activations[site][job.row], site, edits)[None]
    for alike in scalings.values():
        numbers = list(alike)
        site = alike[numbers[0]].site
        stream = unedited.activations[site][jobs[numbers[0]].row]
        yield site, numbers, with_each_scaling(stream, list(alike.values()))
