"""The batched engine's first step in path patching: from the senders to the receivers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from .batches import batch_size, in_batches
from .changes import with_changes
from .interventions import Intervention, PathPatch, at_positions
from .jobs import Job
from .passes import Detour, Pass
from .sites import ATTENTION_POINTS, HEAD_INPUTS, Positions, Site

if TYPE_CHECKING:
    from torch import Tensor

    from .model import Model

_Waiting = tuple[Job, PathPatch, "Detour"]


def without_paths(model: Model, unedited: Pass, jobs: Iterable[Job]) -> Iterator[Job]:
    """Each job, with the patches of its receivers in place of its path."""
    waiting: dict[tuple[int, frozenset[Site]], list[_Waiting]] = defaultdict(list)
    for job, changes in with_changes(model, unedited, jobs, partial(_senders, model)):
        if not job.path:
            yield job
            continue
        sites = frozenset(end.site for end in job.path.ends(model.n_layers))
        if changes:
            detour, width = _detour(job, _senders(model, job), sites)
            waiting[width, sites].append((job, job.path, detour))
        else:  # the receivers are still held, against the job's other edits
            yield _arriving(
                model, job, job.path, {s: unedited.activations[s][job.row] for s in sites}
            )
    for (width, sites), alike in waiting.items():
        alike.sort(key=lambda one: one[2].layer)
        size = batch_size(model, length=width, computed=width, logits=0, layers_kept=0)
        follow = partial(_follow, model, unedited, width, sites)
        for batch, reached in in_batches(alike, size, follow):
            for place, (job, path, detour) in enumerate(batch):
                arrived = {site: unedited.activations[site][job.row].clone() for site in sites}
                for site, rows in reached.items():
                    if place < len(rows):
                        arrived[site][detour.start : detour.start + width] = rows[place]
                yield _arriving(model, job, path, arrived)


def _arriving(model: Model, job: Job, path: PathPatch, arrived: dict[Site, Tensor]) -> Job:
    patches = path.arrivals(model.n_layers, arrived)
    return Job(job.index, job.row, job.base, (*patches, *job.edits))


def _follow(
    model: Model, unedited: Pass, width: int, sites: frozenset[Site], batch: Sequence[_Waiting]
) -> dict[Site, Tensor]:
    detours = [detour for _, _, detour in batch]
    ahead = [site for site in sites if site.layer >= detours[0].layer]
    return model.with_heads_held(unedited, detours, width, ahead)


def _senders(model: Model, job: Job) -> list[Intervention]:
    """Those that come early enough to reach a receiver."""
    if not job.path:
        return []
    last = max(end.site for end in job.path.ends(model.n_layers))
    return [edit for edit in job.path.senders if not last < edit.site]


def _detour(job: Job, senders: list[Intervention], sites: frozenset[Site]) -> tuple[Detour, int]:
    """With its number of positions."""
    last, length = max(sites), len(job.base.tokens)
    entry = Site(min(edit.site for edit in senders).layer, "resid_pre")
    # The held heads already show whatever the background does inside attention, up to `z`.
    background = [
        edit
        for edit in job.base.background
        if entry < edit.site
        and not last < edit.site
        and (
            edit.site in sites
            if edit.site.point in HEAD_INPUTS
            else edit.site.point == "result" or edit.site.point not in ATTENTION_POINTS
        )
    ]
    spans = [(edit, edit.positions.within(length)) for edit in (*background, *senders)]
    spans = [(edit, span) for edit, span in spans if span]
    start, stop = min(span.start for _, span in spans), max(span.stop for _, span in spans)
    edits = tuple(
        at_positions(edit, Positions(span.start - start, stop=span.stop - start))
        for edit, span in spans
    )
    return Detour(job.row, entry.layer, start, edits), stop - start
