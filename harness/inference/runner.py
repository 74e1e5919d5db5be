"""What experiments call. They ask for many runs at once, so that an engine can share work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..progress import Progress
from .engines import ENGINES, Output, Run, reference
from .interventions import Site

if TYPE_CHECKING:
    from jaxtyping import Float

    from .model import Model

TokensOfRuns = Sequence[Sequence[int]]


class Runner:
    """Every read-out is at a prompt's last position, with one row for each run, in order.

    The first and last run of each request are repeated on the reference engine, and
    `engine_gaps` keeps the largest difference that each repeat showed.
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
        if tokens is None:
            return self._read(runs, [], lambda output: output.logits)
        return self._read(runs, [], lambda output: output.logits[list(tokens[output.index])])

    def residuals(self, runs: Sequence[Run], site: Site) -> Float[np.ndarray, "run d_model"]:
        return self._read(runs, [site], lambda output: output.stream[0])

    def lens(
        self, runs: Sequence[Run], tokens: TokensOfRuns
    ) -> Float[np.ndarray, "run checkpoint token"]:
        """The logit lens. The checkpoints are the embedding, then each block's output."""
        sites = [Site(0, "resid_pre")]
        sites += [Site(layer, "resid_post") for layer in range(self.model.n_layers)]

        def project(output: Output) -> np.ndarray:
            return self.model.unembed(output.stream)[:, list(tokens[output.index])]

        return self._read(runs, sites, project)

    def _read(
        self, runs: Sequence[Run], sites: Sequence[Site], read: Callable[[Output], np.ndarray]
    ) -> np.ndarray:
        sample = () if self._engine is reference else (0, len(runs) - 1)
        rows = {}
        outputs = self._engine(self.model, runs, sites)
        for output in Progress(outputs, total=len(runs), desc=self._label, unit="run"):
            rows[output.index] = read(output)
            if output.index in sample:
                (repeat,) = reference(self.model, [runs[output.index]], sites)
                gaps = np.append(output.logits - repeat.logits, output.stream - repeat.stream)
                self.engine_gaps.append(float(np.abs(gaps).max()))
        return np.stack([rows[index] for index in range(len(runs))]).astype(np.float64)
