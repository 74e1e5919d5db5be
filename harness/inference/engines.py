"""What an engine is asked for and what it gives back, and the plain way to do it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from .arrays import to_indices
from .interventions import Intervention, Patch, PathPatch
from .passes import Pass
from .sites import Site

if TYPE_CHECKING:
    from jaxtyping import Float
    from torch import Tensor

    from .model import Model

TokensOfRuns = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Run:
    """A prompt, and the interventions that are made while the model reads it.

        Run("The capital of France is")
        Run("The capital of France is", (ScaleHead(9, 8), ScaleHead(10, 0)))

    Interventions at one site are made in the order given. End the prompt without a space, since
    the space usually belongs to the next word's token.

    `background` has interventions that many runs share, such as a circuit's. They are made first,
    and the batched engine computes them once for each prompt. A `path` is patched on top of them,
    and then the `interventions` are made.
    """

    prompt: str
    interventions: tuple[Intervention, ...] = ()
    background: tuple[Intervention, ...] = ()
    path: PathPatch | None = None

    @property
    def is_edited(self) -> bool:
        return bool(self.interventions or self.background or self.path)


def sites_edited(runs: Sequence[Run], n_layers: int) -> set[Site]:
    backgrounds = {id(run.background): run.background for run in runs}.values()
    sites = {edit.site for edits in backgrounds for edit in edits}
    sites |= {edit.site for run in runs for edit in run.interventions}
    if paths := [run.path for run in runs if run.path]:
        sites |= {Site(layer, "z") for layer in range(n_layers)}
        sites |= {sender.site for path in paths for sender in path.senders}
        sites |= {end.site for path in paths for end in path.ends(n_layers)}
    return sites


@dataclass(frozen=True)
class OutputSpec:
    """What to keep of each run: `sites`, or else logits, by default all of the last position's."""

    sites: tuple[Site, ...] = ()
    all_logits: bool = False
    tokens: TokensOfRuns | None = None


@dataclass(frozen=True)
class Output:
    """What the run at `index` in the request gave."""

    index: int
    logits: Float[Tensor, "pos token"]
    activations: list[Float[Tensor, "pos ..."]]
    resumed: bool = False

    @classmethod
    def of_row(cls, index: int, source: Pass, row: int, reading: OutputSpec) -> Output:
        logits = source.logits[row] if reading.all_logits else source.logits[row, -1:]
        if reading.tokens is not None:
            logits = logits[:, to_indices(reading.tokens[index], logits.device)]
        return cls(index, logits, [source.activations[site][row] for site in reading.sites])


class Engine(Protocol):
    def __call__(self, runs: Sequence[Run], reading: OutputSpec) -> Iterator[Output]:
        """In any order, except that a prompt's unedited run comes first if it was asked first."""


@dataclass(frozen=True)
class Reference:
    """A whole forward pass for each run, as a researcher would write it."""

    model: Model

    def __call__(self, runs: Sequence[Run], reading: OutputSpec) -> Iterator[Output]:
        for index, run in enumerate(runs):
            tokens = self.model.prompt_tokens(run.prompt)
            edits = (*run.background, *self._arrivals(tokens, run), *run.interventions)
            whole = self.model.forward(
                [tokens], [edits], reading.sites, all_logits=reading.all_logits
            )
            yield Output.of_row(index, whole, 0, reading)

    def _arrivals(self, tokens: list[int], run: Run) -> tuple[Patch, ...]:
        if not run.path:
            return ()

        def found(edits: Sequence[Intervention], sites: list[Site]) -> dict[Site, Tensor]:
            whole = self.model.forward([tokens], [edits], sites, all_logits=False)
            return {site: whole.activations[site][0] for site in sites}

        layers = self.model.n_layers
        usual = found(run.background, [Site(layer, "z") for layer in range(layers)])
        held = [Patch(site, z) for site, z in usual.items()]
        ends = [end.site for end in run.path.ends(layers)]
        return run.path.arrivals(layers, found([*run.background, *held, *run.path.senders], ends))
