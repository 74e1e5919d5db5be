"""Experiment 5.3: how features' decoder rows lie to the domain vectors of their own layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

CHANCE_DRAWS, CHANCE_SEED = 10_000, 0


@dataclass(frozen=True)
class Alignment:
    """Each chosen feature's cosine, with those of the rows that chance may draw in its place."""

    features: Sequence[tuple[float, np.ndarray]]

    @property
    def mean(self) -> float:
        return float(np.mean([abs(cosine) for cosine, _ in self.features]))

    @property
    def chance(self) -> np.ndarray:
        """The same mean, many times over, for as many rows drawn at random from the same layers."""
        random = np.random.default_rng(CHANCE_SEED)
        drawn = [random.choice(others, CHANCE_DRAWS) for _, others in self.features]
        return np.asarray(np.abs(drawn).mean(axis=0))

    @property
    def chance_level(self) -> float:
        """The highest mean that chance commonly gives: its 97.5th percentile."""
        return float(np.quantile(self.chance, 0.975))

    @property
    def percentile(self) -> float:
        return float((self.chance < self.mean).mean())

    @property
    def beside_chance(self) -> dict[str, float]:
        return {
            "these features": self.mean,
            "random sets, mean": float(self.chance.mean()),
            "random sets, 2.5th percentile": float(np.quantile(self.chance, 0.025)),
            "random sets, 97.5th percentile": self.chance_level,
        }


def even_chance_level(count: int, dimensions: int) -> float:
    """`Alignment.chance_level` for `count` directions that are drawn evenly, with no SAE."""
    # The squared cosine of such a direction with any fixed one has this beta distribution.
    random = np.random.default_rng(CHANCE_SEED)
    squares = random.beta(1 / 2, (dimensions - 1) / 2, (count, CHANCE_DRAWS))
    return float(np.quantile(np.sqrt(squares).mean(axis=0), 0.975))
