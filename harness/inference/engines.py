"""Two ways to carry out many runs, which must give the same numbers.

Both yield a prompt's unedited run before its edited ones, if it was asked for before them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from .interventions import Intervention, Site, edited

if TYPE_CHECKING:
    from jaxtyping import Float
    from torch import Tensor

    from .model import Model, Pass

T = TypeVar("T")

BATCH_TOKENS = 512
BATCH_RUNS = 128


@dataclass(frozen=True)
class Run:
    prompt: str
    interventions: tuple[Intervention, ...] = ()


@dataclass(frozen=True)
class Reading:
    """What to keep of each run, besides the last position's logits."""

    sites: tuple[Site, ...] = ()
    all_logits: bool = False


@dataclass(frozen=True)
class Output:
    """What the run at `index` in the request gave."""

    index: int
    logits: Float[Tensor, "pos vocab"]
    streams: list[Float[Tensor, "pos d_model"]]
    resumed: bool = False


def reference(model: Model, runs: Sequence[Run], reading: Reading) -> Iterator[Output]:
    """A whole forward pass for each run, as a researcher would write it."""
    for index, run in enumerate(runs):
        tokens = model.prompt_tokens(run.prompt)
        whole = model.forward([tokens], [run.interventions], reading.sites, all_logits=True)
        yield _output(index, whole, 0, reading)


def batched(model: Model, runs: Sequence[Run], reading: Reading) -> Iterator[Output]:
    """Prompts of equal length share a pass, so there is no padding to get wrong."""
    indices = defaultdict(list)
    for index, run in sorted(enumerate(runs), key=lambda pair: bool(pair[1].interventions)):
        indices[run.prompt].append(index)
    tokens = {prompt: model.prompt_tokens(prompt) for prompt in indices}
    for length in sorted(set(map(len, tokens.values()))):
        alike = [prompt for prompt in tokens if len(tokens[prompt]) == length]
        for prompts in _batches(alike, length):
            jobs = [
                _Job(index, row, runs[index].interventions)
                for row, prompt in enumerate(prompts)
                for index in indices[prompt]
            ]
            yield from _share_a_pass(model, [tokens[prompt] for prompt in prompts], jobs, reading)


@dataclass(frozen=True)
class _Job:
    index: int
    row: int
    edits: tuple[Intervention, ...]


def _share_a_pass(
    model: Model, tokens: list[list[int]], jobs: list[_Job], reading: Reading
) -> Iterator[Output]:
    """Runs the prompts once unedited, then only what each job's edits can change."""
    import torch

    sites = {*reading.sites, *(edit.site for job in jobs for edit in job.edits)}
    all_logits = reading.all_logits
    clean = model.forward(tokens, [()] * len(tokens), sites, all_logits=all_logits, keep_cache=True)

    to_resume: dict[tuple[Site, int], list[tuple[_Job, Tensor]]] = defaultdict(list)
    to_repeat = []
    for job in jobs:
        before = {edit.site: clean.streams[edit.site][job.row] for edit in job.edits}
        after = {site: edited(stream, site, job.edits) for site, stream in before.items()}
        if all(after[site].equal(before[site]) for site in before):
            yield _output(job.index, clean, job.row, reading)
            continue
        site, *others = after
        if others or reading.sites or site.point == "resid_mid":
            to_repeat.append(job)
            continue
        only_last = not all_logits and after[site][:-1].equal(before[site][:-1])
        stream = after[site][-1:].clone() if only_last else after[site]
        to_resume[site, len(stream)].append((job, stream))

    for (site, length), waiting in to_resume.items():
        for batch in _batches(waiting, length):
            rows, streams = [job.row for job, _ in batch], torch.stack([s for _, s in batch])
            logits = model.resume(clean, rows, site, streams, all_logits=all_logits)
            for (job, _), own_logits in zip(batch, logits, strict=True):
                yield Output(job.index, own_logits, [], resumed=True)

    for repeats in _batches(to_repeat, len(tokens[0])):
        prompts, edits = [tokens[job.row] for job in repeats], [job.edits for job in repeats]
        whole = model.forward(prompts, edits, reading.sites, all_logits=all_logits)
        yield from (_output(job.index, whole, row, reading) for row, job in enumerate(repeats))


def _output(index: int, source: Pass, row: int, reading: Reading) -> Output:
    logits = source.logits[row] if reading.all_logits else source.logits[row, -1:]
    return Output(index, logits, [source.streams[site][row] for site in reading.sites])


def _batches(items: list[T], positions: int) -> Iterator[list[T]]:
    size = max(1, min(BATCH_RUNS, BATCH_TOKENS // positions))
    return (items[start : start + size] for start in range(0, len(items), size))


Engine = Callable[["Model", Sequence[Run], Reading], Iterator[Output]]
ENGINES: dict[str, Engine] = {"batched": batched, "reference": reference}
