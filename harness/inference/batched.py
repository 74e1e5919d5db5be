"""The fast engine: each prompt runs once unedited, then only what each run's edits can change.

Attention is causal, so nothing before the first changed block or the first changed position can
differ from the unedited pass. Prompts of equal length share a pass, so there is no padding.
A run's background is part of its unedited pass.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

from .batches import batch_size, in_batches
from .engines import Output, OutputSpec, Run, sites_edited
from .interventions import edited
from .jobs import Base, Job
from .paths import without_paths
from .sites import Site

if TYPE_CHECKING:
    from torch import Tensor

    from .model import Branch, Model, Pass

Tokens = tuple[int, ...]
PASSES_KEPT = 2


class Batched:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._passes: dict[object, Pass] = {}

    def __call__(self, runs: Sequence[Run], reading: OutputSpec) -> Iterator[Output]:
        tokens = {p: tuple(self._model.prompt_tokens(p)) for p in {run.prompt for run in runs}}
        indices: dict[Base, list[int]] = defaultdict(list)
        for index, run in sorted(enumerate(runs), key=lambda pair: pair[1].is_edited):
            indices[Base(tokens[run.prompt], run.background)].append(index)
        sites = {*reading.sites}
        for site in sites_edited(runs, self._model.n_layers):
            sites |= {site, Site(site.layer, "resid_pre")}
        whole = {tokens[run.prompt] for run in runs if run.is_edited or reading.sites}
        run_unedited = partial(self._unedited, frozenset(sites), reading.all_logits)

        for length in sorted({len(base.tokens) for base in indices}):
            families = _families([base for base in indices if len(base.tokens) == length], whole)
            size = self._whole(length, reading, sites)
            for bases, unedited in in_batches(list(families), size, run_unedited):
                jobs = (
                    Job(index, row, member, runs[index].interventions, runs[index].path)
                    for row, base in enumerate(bases)
                    for member in families[base]
                    for index in indices[member]
                )
                plain = without_paths(self._model, unedited, jobs)
                if reading.sites:
                    yield from self._repeat(length, unedited, plain, reading)
                else:
                    yield from self._branch_off(bases, unedited, plain, reading)

    def _unedited(self, sites: frozenset[Site], all_logits: bool, bases: Sequence[Base]) -> Pass:
        """An optimiser asks about the same prompts step after step, so a few passes are kept."""
        key = (sites, all_logits, *bases)
        if key not in self._passes:
            self._passes = dict(list(self._passes.items())[1 - PASSES_KEPT :])
            tokens, edits = [base.tokens for base in bases], [base.background for base in bases]
            self._passes[key] = self._model.forward(
                tokens, edits, sites, all_logits=all_logits, keep_cache=True
            )
        return self._passes[key]

    def _repeat(
        self, length: int, unedited: Pass, jobs: Iterable[Job], reading: OutputSpec
    ) -> Iterator[Output]:
        """A run that is read inside the model, as by the lens, goes through all of it again."""

        def forward(batch: Sequence[Job]) -> Pass:
            tokens = [job.base.tokens for job in batch]
            edits = [(*job.base.background, *job.edits) for job in batch]
            return self._model.forward(tokens, edits, reading.sites, all_logits=reading.all_logits)

        changing = []
        for job in jobs:
            if _branch(unedited, job):
                changing.append(job)
            else:
                yield Output.of_row(job.index, unedited, job.row, reading)
        size = self._whole(length, reading, reading.sites)
        for batch, whole in in_batches(changing, size, forward):
            for row, job in enumerate(batch):
                yield Output.of_row(job.index, whole, row, reading)

    def _branch_off(
        self, bases: Sequence[Base], unedited: Pass, jobs: Iterable[Job], reading: OutputSpec
    ) -> Iterator[Output]:
        """Branches wait only until they fill a batch, so a longer scan takes no more memory."""
        waiting: dict[int, list[tuple[int, Branch]]] = defaultdict(list)
        length = len(bases[0].tokens)

        def size(computed: int) -> int:
            logits = length if reading.all_logits else reading.tokens is None
            return batch_size(
                self._model, length=length, computed=computed, logits=logits, layers_kept=0
            )

        def finish(computed: int) -> Iterator[Output]:
            in_order = sorted(waiting.pop(computed), key=lambda pair: pair[1].layer)
            resume = partial(self._resume, unedited, reading)
            for batch, logits in in_batches(in_order, len(in_order), resume):
                for (index, _), own in zip(batch, logits, strict=True):
                    yield Output(index, own, [], resumed=True)

        for job in jobs:
            branch = self._other_ending(bases[job.row].tokens, job) or _branch(unedited, job)
            if branch is None:
                yield Output.of_row(job.index, unedited, job.row, reading)
                continue
            computed = len(branch.stream)
            waiting[computed].append((job.index, branch))
            if len(waiting[computed]) >= size(computed):
                yield from finish(computed)
        for computed in sorted(waiting):
            yield from finish(computed)

    def _other_ending(self, prompt: Tokens, job: Job) -> Branch | None:
        from .model import Branch

        if (own := job.base.tokens) == prompt:
            return None
        return Branch(job.row, 0, self._model.embed(own)[_shared(prompt, own) :], ())

    def _resume(
        self, unedited: Pass, reading: OutputSpec, batch: Sequence[tuple[int, Branch]]
    ) -> Tensor:
        import torch

        stream = self._model.resume(unedited, [branch for _, branch in batch])
        if reading.all_logits:
            before = unedited.logits[[branch.row for _, branch in batch], : -stream.shape[1]]
            return torch.cat([before, self._model.unembed(stream)], dim=1)
        tokens = reading.tokens and [reading.tokens[index] for index, _ in batch]
        return self._model.unembed(stream[:, -1:], tokens)

    def _whole(self, length: int, reading: OutputSpec, sites: Iterable[Site]) -> int:
        """How many whole passes fit in a batch."""
        model, logits = self._model, length if reading.all_logits else 1
        layers = model.n_layers + sum(site.point == "result" for site in sites) * model.n_heads // 4
        return batch_size(model, length=length, computed=length, logits=logits, layers_kept=layers)


def _families(bases: list[Base], whole: set[Tokens]) -> dict[Base, list[Base]]:
    """The prompts that run whole, each with those that share over half of it, such as examples."""
    families: dict[Base, list[Base]] = {}
    head = Base((), ())
    for base in sorted(bases, key=lambda base: base.tokens):
        alike = 2 * _shared(head.tokens, base.tokens) > len(base.tokens)
        if base.tokens in whole or head.background or not alike:
            head = base
        families.setdefault(head, []).append(base)
    return families


def _shared(one: Tokens, other: Tokens) -> int:
    """How many tokens the two start with in common."""
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _branch(unedited: Pass, job: Job) -> Branch | None:
    """Where a job parts from the unedited pass, or None if its edits change nothing."""
    from .model import Branch

    changes = {}
    for site in sorted({edit.site for edit in job.edits}):
        before = unedited.activations[site][job.row]
        after = edited(before, site, job.edits)
        changed = (after != before).flatten(1).any(dim=1).tolist()
        if after.requires_grad:  # adding zeros changes nothing, but has a gradient
            spans = (edit.positions.span() for edit in job.edits if edit.site == site)
            changes[site] = after, min(span.indices(len(after))[0] for span in spans)
        elif any(changed):
            changes[site] = after, changed.index(True)
    if not changes:
        return None

    start = min(position for _, position in changes.values())
    first = next(iter(changes))
    if first.between_blocks:
        entry, stream = first, changes[first][0]
    else:
        entry = Site(first.layer, "resid_pre")
        stream = unedited.activations[entry][job.row]
    to_come = tuple(edit for edit in (*job.base.background, *job.edits) if entry < edit.site)
    layer = entry.layer + (entry.point == "resid_post")
    return Branch(job.row, layer, stream[start:].clone(), to_come)
