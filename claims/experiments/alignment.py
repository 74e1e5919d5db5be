"""Experiment 5.3: how features' decoder rows lie to the domain vectors of their own layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

CHANCE_DRAWS = 10_000


@dataclass(frozen=True)
class Alignment:
    """Some chosen features, each with the cosines of all the decoder rows of its layer."""

    features: Sequence[tuple[int, np.ndarray]]

    @property
    def mean(self) -> float:
        return float(np.mean([abs(cosines[feature]) for feature, cosines in self.features]))

    def chance(self, seed: int) -> np.ndarray:
        """The same mean, many times over, for as many rows drawn at random from the same layers."""
        random = np.random.default_rng(seed)
        drawn = [random.choice(cosines, CHANCE_DRAWS) for _, cosines in self.features]
        return np.asarray(np.abs(drawn).mean(axis=0))

    def percentile(self, seed: int) -> float:
        return float((self.chance(seed) < self.mean).mean())

    def beside_chance(self, seed: int) -> pd.DataFrame:
        chance = self.chance(seed)
        row = {
            "these features": self.mean,
            "all decoder rows": np.mean([np.abs(cosines).mean() for _, cosines in self.features]),
            "random sets, 2.5th percentile": np.quantile(chance, 0.025),
            "random sets, 97.5th percentile": np.quantile(chance, 0.975),
        }
        return pd.DataFrame([row])
