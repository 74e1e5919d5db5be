"""An engine for robustness variations, which ask about the same prompts many times over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .batched import Trees
from .engines import Engine, Output, OutputSpec, Run

if TYPE_CHECKING:
    from torch import Tensor

MOST_KEPT = 500  # about 0.1 GB


@dataclass
class Memory:
    """What one variation leaves for the next: prompts' logits, and the beginnings of prompts."""

    logits: dict[str, "Tensor"] = field(default_factory=dict)
    trees: Trees = field(default_factory=dict)


@dataclass(frozen=True)
class CachingEngine:
    """A request with an edit in it is passed on whole, so that "no change" stays exactly zero."""

    engine: Engine
    memory: Memory

    def __call__(self, runs: Sequence[Run], reading: OutputSpec) -> Iterator[Output]:
        if reading != OutputSpec() or any(run.is_edited for run in runs):
            yield from self.engine(runs, reading)
            return
        kept = self.memory.logits
        if len(kept) > MOST_KEPT:
            kept.clear()
        new = [run for run in dict.fromkeys(runs) if run.prompt not in kept]
        for output in self.engine(new, reading):
            kept[new[output.index].prompt] = output.logits.clone()  # or its batch would stay alive
        for index, run in enumerate(runs):
            yield Output(index, kept[run.prompt], [])
