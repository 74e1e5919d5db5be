"""Two ways to carry out many runs, which must give the same numbers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .interventions import Intervention, Site

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy import ndarray

    from .model import Model

BATCH_SIZE = 32


@dataclass(frozen=True)
class Run:
    prompt: str
    interventions: tuple[Intervention, ...] = ()


@dataclass(frozen=True)
class Output:
    """What the run at `index` in the request gave, at its last position."""

    index: int
    logits: Float[ndarray, " vocab"]
    stream: Float[ndarray, "site d_model"]


def reference(model: Model, runs: Sequence[Run], sites: Sequence[Site]) -> Iterator[Output]:
    """A whole forward pass for each run, as a researcher would write it."""
    for index, run in enumerate(runs):
        tokens = model.prompt_tokens(run.prompt)
        logits, stream = model.forward([tokens], [run.interventions], sites, unembed_all=True)
        yield Output(index, logits[0], stream[0])


def batched(model: Model, runs: Sequence[Run], sites: Sequence[Site]) -> Iterator[Output]:
    """Prompts of equal length share a pass, so there is no padding to get wrong."""
    tokens = {prompt: model.prompt_tokens(prompt) for prompt in {run.prompt for run in runs}}
    by_length = defaultdict(list)
    for index, run in enumerate(runs):
        by_length[len(tokens[run.prompt])].append(index)
    for indices in by_length.values():
        for start in range(0, len(indices), BATCH_SIZE):
            batch = indices[start : start + BATCH_SIZE]
            logits, stream = model.forward(
                [tokens[runs[index].prompt] for index in batch],
                [runs[index].interventions for index in batch],
                sites,
                unembed_all=False,
            )
            yield from map(Output, batch, logits, stream)


Engine = Callable[["Model", Sequence[Run], Sequence[Site]], Iterator[Output]]
ENGINES: dict[str, Engine] = {"batched": batched, "reference": reference}
