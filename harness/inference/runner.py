"""What experiments call. They ask for many runs at once, so that an engine can share work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..progress import Progress
from .arrays import to_numpy
from .batched import Batched
from .caching import CachingEngine, Memory
from .engines import Engine, Output, OutputSpec, Reference, Run, TokensOfRuns
from .interventions import AddVector
from .sites import Positions, Site
from .ties import near_ties

if TYPE_CHECKING:
    from jaxtyping import Float
    from torch import Tensor

    from .model import Model

T = TypeVar("T")

ENGINES: dict[str, Callable[[Model], Engine]] = {"batched": Batched, "reference": Reference}


@dataclass(frozen=True)
class Prediction:
    """The logits of the tokens that were asked for, and the top token."""

    logits: Float[np.ndarray, " token"]
    top: int


@dataclass(frozen=True)
class Effect:
    """A run beside its unedited prompt. `kl` is KL(before, after) over the whole vocabulary."""

    before: Prediction
    after: Prediction
    kl: float


class Runner:
    """Read-outs are at a prompt's last position unless they say otherwise, one for each run.

    A sample is repeated on the reference engine: one run for each read-out, kind of edit and way
    of computing it. `engine_gaps` keeps each repeat's largest relative difference. `ties` keeps
    the winner wherever two logits were within `noise`.
    """

    def __init__(
        self,
        model: Model,
        engine: str = "batched",
        label: str = "",
        *,
        noise: float = 0,
        sampled: bool = True,
        memory: Memory | None = None,
    ) -> None:
        self.model = model
        self.engine_gaps: list[float] = []
        self.ties: dict[str, int] = {}
        self.prompts: dict[str, None] = {}
        self._noise = noise
        self._requests = 0
        self._engine = ENGINES[engine](model)
        if memory is not None:
            self._engine = CachingEngine(self._engine, memory)
        self._sampled = sampled and engine != "reference"
        self._ways: set[tuple[object, ...]] = set()
        self._label = label

    def logits(
        self, runs: Sequence[Run], tokens: TokensOfRuns | None = None
    ) -> Float[np.ndarray, "run token"]:
        """Of each run's own `tokens`, or of the whole vocabulary."""
        rows = self._read(runs, OutputSpec(tokens=tokens), lambda output: output.logits[-1].clone())
        logits = to_numpy(_stack(rows))
        for index, row in enumerate(logits):
            self._note_ties(index, row, tokens[index] if tokens else None)
        return logits

    def gradients(
        self, runs: Sequence[Run], pairs: TokensOfRuns
    ) -> Float[np.ndarray, "run d_model"]:
        """Of each run's first logit minus its second, by the one vector that the run adds."""
        import torch

        vectors, traced = [], []
        for run in runs:
            (edit,) = run.interventions
            assert isinstance(edit, AddVector)
            vectors.append(torch.tensor(edit.vector, requires_grad=True))
            traced.append(Run(run.prompt, (replace(edit, vector=vectors[-1]),)))
        logits = _stack(self._read(traced, OutputSpec(tokens=pairs), lambda out: out.logits[-1]))
        return to_numpy(_stack(torch.autograd.grad(-logits.diff().sum(), vectors)))

    def effects(self, runs: Sequence[Run], tokens: TokensOfRuns) -> list[Effect]:
        """An edit that leaves the stream as it was has an effect of exactly zero."""
        plain = [Run(prompt) for prompt in dict.fromkeys(run.prompt for run in runs)]
        unedited: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

        def read(output: Output) -> Effect | None:
            logits = to_numpy(output.logits[-1])
            log_probs = to_numpy(output.logits[-1].double().log_softmax(-1))
            index = output.index - len(plain)
            self._note_ties(output.index, logits, None)
            if index < 0:
                unedited[plain[index].prompt] = logits, log_probs, np.exp(log_probs)
                return None
            base_logits, base_log_probs, base_probs = unedited[runs[index].prompt]
            before, after = (
                Prediction(row[list(tokens[index])], int(row.argmax()))
                for row in (base_logits, logits)
            )
            self._note_ties(output.index, after.logits, tokens[index])
            self._note_ties(f"{output.index} before", before.logits, tokens[index])
            return Effect(before, after, float((base_probs * (base_log_probs - log_probs)).sum()))

        return [effect for effect in self._read([*plain, *runs], OutputSpec(), read) if effect]

    def losses(self, runs: Sequence[Run]) -> list[Float[np.ndarray, " pos"]]:
        """The negative log-probability of each of a prompt's tokens after BOS."""

        def read(output: Output) -> np.ndarray:
            targets = self.model.prompt_tokens(runs[output.index].prompt)[1:]
            return -to_numpy(output.logits.log_softmax(-1)[range(len(targets)), targets])

        return self._read(runs, OutputSpec(all_logits=True), read)

    def activations(
        self, runs: Sequence[Run], sites: tuple[Site, ...]
    ) -> list[dict[Site, Float[np.ndarray, "pos ..."]]]:
        """At every position."""

        def read(output: Output) -> dict[Site, np.ndarray]:
            return dict(zip(sites, map(to_numpy, output.activations), strict=True))

        return self._read(runs, OutputSpec(sites), read)

    def streams(
        self, runs: Sequence[Run], site: Site, positions: Positions
    ) -> list[Float[np.ndarray, "pos d_model"]]:
        return [found[site][positions.span()] for found in self.activations(runs, (site,))]

    def residuals(self, runs: Sequence[Run], site: Site) -> Float[np.ndarray, "run d_model"]:
        return np.concatenate(self.streams(runs, site, Positions.LAST))

    def lens(
        self, runs: Sequence[Run], tokens: TokensOfRuns | None = None
    ) -> Float[np.ndarray, "run checkpoint token"]:
        """The logit lens. The checkpoints are the embedding, then each block's output."""
        outputs = (Site(layer, "resid_post") for layer in range(self.model.n_layers))

        def project(output: Output) -> np.ndarray:
            checkpoints = _stack([stream[-1] for stream in output.activations])
            own = tokens[output.index] if tokens else None
            lens = to_numpy(self.model.unembed(checkpoints[None], [own] if own else None)[0])
            for checkpoint, logits in enumerate(lens):
                self._note_ties(f"{output.index} at {checkpoint}", logits, own)
            return lens

        return np.stack(self._read(runs, OutputSpec((Site(0, "resid_pre"), *outputs)), project))

    def _read(
        self, runs: Sequence[Run], reading: OutputSpec, read: Callable[[Output], T]
    ) -> list[T]:
        self._requests += 1
        self.prompts |= dict.fromkeys(run.prompt for run in runs)
        results, sample = {}, {}
        outputs = self._engine(runs, reading)
        for output in Progress(outputs, total=len(runs), desc=self._label, unit="run"):
            results[output.index] = read(output)
            edits = frozenset((type(e), e.positions) for e in runs[output.index].interventions)
            way = (reading.sites, reading.all_logits, reading.tokens is None, edits, output.resumed)
            if self._sampled and way not in self._ways:
                sample[way] = output  # the last, since a mix-up of rows would spare the first
        self._ways |= sample.keys()
        for output in sample.values():
            self._repeat(runs[output.index], reading, output)
        return [results[index] for index in range(len(runs))]

    def _note_ties(self, place: object, logits: np.ndarray, tokens: Sequence[int] | None) -> None:
        if self._noise:
            for pair, winner in near_ties(logits, tokens, self._noise).items():
                self.ties[f"request {self._requests}, run {place}, tokens {pair}"] = winner

    def _repeat(self, run: Run, reading: OutputSpec, output: Output) -> None:
        (repeat,) = Reference(self.model)([run], replace(reading, tokens=None))
        asked = slice(None) if reading.tokens is None else list(reading.tokens[output.index])
        gaps = [(output.logits - repeat.logits[:, asked]).abs().max() / repeat.logits.abs().max()]
        for ours, theirs in zip(output.activations, repeat.activations, strict=True):
            gaps.append((ours[-1] - theirs[-1]).abs().max() / theirs[-1].abs().max())
        self.engine_gaps.append(float(to_numpy(_stack(gaps)).max()))


def _stack(tensors: Sequence[Tensor]) -> Tensor:
    import torch

    return torch.stack(list(tensors))
