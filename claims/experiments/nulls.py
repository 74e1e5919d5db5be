"""Random features, to set beside the ones that were singled out. Every draw is seeded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from harness.inference.interventions import ScaleFeatures
from harness.inference.runner import Runner

from . import panel
from .grid import Arm
from .inputs import Inputs

if TYPE_CHECKING:
    from harness.resources.sae import Sae


def matched_pool(
    runner: Runner, inputs: Inputs, dictionary: Sae, arms: tuple[Arm, ...]
) -> tuple[int, ...]:
    """The features that are active on several error prompts, but for those of `arms`."""
    prompts = (panel.activations(runner, dictionary, panel.all_errors(inputs)) > 0).sum(axis=1)
    active = set(prompts.index[prompts >= inputs.null_draws.min_prompts])
    return tuple(sorted(active.difference(*(arm.features for arm in arms))))


def draws(inputs: Inputs, pool: tuple[int, ...], size: int) -> list[tuple[int, ...]]:
    """Sets of `size` features, or of the whole pool if it is smaller."""
    random = np.random.default_rng(inputs.null_draws.seed)
    return [
        tuple(random.choice(pool, min(size, len(pool)), replace=False).tolist())
        for _ in range(inputs.null_draws.draws)
    ]


def _ablate_each(
    runner: Runner, dictionary: Sae, sets: list[tuple[int, ...]], items: list[panel.Item]
) -> pd.DataFrame:
    trials = [
        ({"draw": draw}, item, ScaleFeatures(dictionary, features))
        for draw, features in enumerate(sets)
        for item in items
    ]
    return panel.measure(runner, trials)


@dataclass(frozen=True)
class NullDistribution:
    """For each draw, its features and its mean change on the arm's own class."""

    means: pd.DataFrame

    def beside(self, real_delta: float) -> pd.DataFrame:
        deltas = self.means["delta"]
        row = {
            "arm's mean change": real_delta,
            "draws": len(deltas),
            "their median": deltas.median(),
            "2.5th percentile": deltas.quantile(0.025),
            "97.5th percentile": deltas.quantile(0.975),
            "draws as low as the arm": (deltas <= real_delta).sum(),
        }
        return pd.DataFrame([row])


def matched(
    runner: Runner, inputs: Inputs, dictionary: Sae, pool: tuple[int, ...], arm: Arm
) -> NullDistribution:
    sets = draws(inputs, pool, len(arm.features))
    rows = _ablate_each(runner, dictionary, sets, panel.errors(inputs, arm.kind))
    return NullDistribution(rows.groupby("draw")[["delta"]].mean().assign(features=pd.Series(sets)))


def uniform(runner: Runner, inputs: Inputs, dictionary: Sae) -> pd.DataFrame:
    """For each draw from the whole dictionary, the share of error prompts that it leaves alone."""
    sets = draws(inputs, tuple(range(dictionary.n_features)), len(inputs.feature_ids.demonym))
    rows = _ablate_each(runner, dictionary, sets, panel.all_errors(inputs))
    untouched = rows.assign(untouched=(rows["delta"] == 0) & (rows["kl"] == 0))
    return untouched.groupby("draw")[["untouched"]].mean().assign(features=pd.Series(sets))
