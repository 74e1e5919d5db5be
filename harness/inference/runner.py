"""What experiments call. They ask for many runs at once, so that an engine can share work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..progress import Progress
from .arrays import to_numpy
from .engines import ENGINES, Output, Reading, Run, reference
from .interventions import Positions, Site

if TYPE_CHECKING:
    from jaxtyping import Float

    from .model import Model

T = TypeVar("T")
TokensOfRuns = Sequence[Sequence[int]]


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

    A sample of each request is repeated on the reference engine: its last run, and the first to
    be computed in each way. `engine_gaps` keeps each repeat's largest relative difference.
    """

    def __init__(self, model: Model, engine: str = "batched", label: str = "") -> None:
        self.model = model
        self.engine_gaps: list[float] = []
        self._engine = ENGINES[engine]
        self._label = label

    def logits(
        self, runs: Sequence[Run], tokens: TokensOfRuns | None = None
    ) -> Float[np.ndarray, "run token"]:
        """Of each run's own `tokens`, or of the whole vocabulary."""

        def read(output: Output) -> np.ndarray:
            logits = to_numpy(output.logits[-1])
            return logits if tokens is None else logits[list(tokens[output.index])]

        return np.stack(self._read(runs, Reading(), read))

    def effects(self, runs: Sequence[Run], tokens: TokensOfRuns) -> list[Effect]:
        """An edit that leaves the stream as it was has an effect of exactly zero."""
        plain = [Run(prompt) for prompt in dict.fromkeys(run.prompt for run in runs)]
        unedited: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

        def read(output: Output) -> Effect | None:
            logits = to_numpy(output.logits[-1])
            log_probs = to_numpy(output.logits[-1].double().log_softmax(-1))
            index = output.index - len(plain)
            if index < 0:
                unedited[plain[index].prompt] = logits, log_probs, np.exp(log_probs)
                return None
            base_logits, base_log_probs, base_probs = unedited[runs[index].prompt]
            before, after = (
                Prediction(row[list(tokens[index])], int(row.argmax()))
                for row in (base_logits, logits)
            )
            return Effect(before, after, float((base_probs * (base_log_probs - log_probs)).sum()))

        return [effect for effect in self._read([*plain, *runs], Reading(), read) if effect]

    def losses(self, runs: Sequence[Run]) -> list[Float[np.ndarray, " pos"]]:
        """The negative log-probability of each of a prompt's tokens after BOS."""

        def read(output: Output) -> np.ndarray:
            targets = self.model.prompt_tokens(runs[output.index].prompt)[1:]
            return -to_numpy(output.logits.log_softmax(-1)[range(len(targets)), targets])

        return self._read(runs, Reading(all_logits=True), read)

    def streams(
        self, runs: Sequence[Run], site: Site, positions: Positions
    ) -> list[Float[np.ndarray, "pos d_model"]]:
        return self._read(
            runs, Reading((site,)), lambda out: to_numpy(out.streams[0][positions.span])
        )

    def residuals(self, runs: Sequence[Run], site: Site) -> Float[np.ndarray, "run d_model"]:
        return np.concatenate(self.streams(runs, site, Positions.LAST))

    def lens(
        self, runs: Sequence[Run], tokens: TokensOfRuns
    ) -> Float[np.ndarray, "run checkpoint token"]:
        """The logit lens. The checkpoints are the embedding, then each block's output."""
        import torch

        outputs = (Site(layer, "resid_post") for layer in range(self.model.n_layers))

        def project(output: Output) -> np.ndarray:
            checkpoints = torch.stack([stream[-1:] for stream in output.streams])
            return to_numpy(self.model.unembed(checkpoints)[:, 0, list(tokens[output.index])])

        return np.stack(self._read(runs, Reading((Site(0, "resid_pre"), *outputs)), project))

    def _read(self, runs: Sequence[Run], reading: Reading, read: Callable[[Output], T]) -> list[T]:
        results = {}
        sampled_ways = set()
        outputs = self._engine(self.model, runs, reading)
        for output in Progress(outputs, total=len(runs), desc=self._label, unit="run"):
            results[output.index] = read(output)
            run = runs[output.index]
            way = (output.resumed, *(edit.positions for edit in run.interventions[:1]))
            wanted = way not in sampled_ways or output.index == len(runs) - 1
            if wanted and self._engine is not reference:
                sampled_ways.add(way)
                self._compare_with_reference(run, reading, output)
        return [results[index] for index in range(len(runs))]

    def _compare_with_reference(self, run: Run, reading: Reading, output: Output) -> None:
        (repeat,) = reference(self.model, [run], reading)
        pairs = [(output.logits, repeat.logits)]
        pairs += [(a[-1], b[-1]) for a, b in zip(output.streams, repeat.streams, strict=True)]
        gaps = [
            to_numpy((ours - theirs).abs().max() / theirs.abs().max()) for ours, theirs in pairs
        ]
        self.engine_gaps.append(float(max(gaps)))
