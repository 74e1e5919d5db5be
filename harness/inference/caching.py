"""An engine for robustness variations, which ask about the same prompts many times over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .engines import Engine, Output, OutputSpec, Run
from .sites import Site

MOST_KEPT = 1000  # about 0.3 GB

Memory = dict[tuple[str, tuple[Site, ...]], Output]


@dataclass(frozen=True)
class CachingEngine:
    """A request with an edit in it is passed on whole, so that "no change" stays exactly zero."""

    engine: Engine
    memory: Memory

    def __call__(self, runs: Sequence[Run], reading: OutputSpec) -> Iterator[Output]:
        if reading.all_logits or any(run.is_edited for run in runs):
            yield from self.engine(runs, reading)
            return
        if len(self.memory) > MOST_KEPT:
            self.memory.clear()
        new = [run for run in dict.fromkeys(runs) if (run.prompt, reading.sites) not in self.memory]
        for output in self.engine(new, OutputSpec(reading.sites)):
            # Copies, or each would keep its whole batch alive.
            copies = output.logits.clone(), [found.clone() for found in output.activations]
            self.memory[new[output.index].prompt, reading.sites] = Output(0, *copies)
        for index, run in enumerate(runs):
            known = self.memory[run.prompt, reading.sites]
            asked = slice(None) if reading.tokens is None else list(reading.tokens[index])
            yield replace(known, index=index, logits=known.logits[:, asked])
