"""Random features, to set beside the ones that were singled out. Every draw is seeded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from claimsuite import Positions, Runner
from claimsuite.saes import ScaleFeatures

from . import panel
from .grid import Arm
from .sae_inputs import NullDraws

if TYPE_CHECKING:
    from claimsuite.saes import Sae

FeatureSets = tuple[tuple[int, ...], ...]


def matched_pool(
    runner: Runner,
    items: tuple[panel.Item, ...],
    dictionary: Sae,
    arms: tuple[Arm, ...],
    min_prompts: int,
) -> tuple[int, ...]:
    """The features that are active on several of the prompts, but for those of `arms`."""
    prompts = (panel.activations(runner, dictionary, items) > 0).sum(axis=1)
    active = set(prompts.index[prompts >= min_prompts])
    return tuple(sorted(active.difference(*(arm.features for arm in arms))))


def draws(rule: NullDraws, pool: Sequence[int], size: int) -> FeatureSets:
    """Sets of `size` features, or of the whole pool if it is smaller."""
    random, features = np.random.default_rng(rule.seed), np.asarray(pool)
    return tuple(
        tuple(random.choice(features, min(size, len(pool)), replace=False).tolist())
        for _ in range(rule.draws)
    )


@dataclass(frozen=True)
class NullDistribution:
    """An arm's mean change on its own class, and each draw's, at the last position."""

    real: float
    means: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        deltas = self.means["delta"]
        row = {
            "arm's mean change": self.real,
            "draws": len(deltas),
            "their median": deltas.median(),
            "2.5th percentile": deltas.quantile(0.025),
            "97.5th percentile": deltas.quantile(0.975),
            "draws as low as the arm": (deltas <= self.real).sum(),
        }
        return pd.DataFrame([row])


def matched(
    runner: Runner, items: tuple[panel.Item, ...], dictionary: Sae, arm: Arm, sets: FeatureSets
) -> NullDistribution:
    edits = [ScaleFeatures(dictionary, features) for features in (arm.features, *sets)]
    real, *drawn = panel.margin_changes(runner, edits, items).mean(axis=1).tolist()
    return NullDistribution(real, pd.DataFrame({"features": pd.Series(sets), "delta": drawn}))


def drawn_arms(
    runner: Runner,
    items: tuple[panel.Item, ...],
    dictionary: Sae,
    sets: FeatureSets,
    positions: Positions,
) -> pd.DataFrame:
    """A row for each set: what the grid would show for it as a null arm, with it removed."""
    edits = [ScaleFeatures(dictionary, features, 0, positions) for features in sets]
    trials = [({"draw": draw}, item, edit) for draw, edit in enumerate(edits) for item in items]
    rows = panel.measure(runner, trials)
    changes = rows.pivot_table("delta", "draw", "kind")
    controls = rows[rows["kind"] == "control"]
    return pd.DataFrame(
        {
            "features": pd.Series(sets),
            "own_delta": changes["demonym"],
            "cross_delta": changes["semantic"],
            "kl": rows.groupby("draw")["kl"].mean(),
            "control_accuracy": controls.groupby("draw")["correct"].mean(),
        }
    )


@dataclass(frozen=True)
class Uniform:
    """Draws from the whole dictionary.

    `drawn` has the share of prompts that each leaves alone. `silent_chance` needs no draw: it is
    the chance that as many features are all silent on a prompt.
    """

    drawn: pd.DataFrame
    silent_chance: float


def uniform(
    runner: Runner,
    items: tuple[panel.Item, ...],
    dictionary: Sae,
    sets: FeatureSets,
    positions: Positions,
) -> Uniform:
    edits = [ScaleFeatures(dictionary, features, 0, positions) for features in sets]
    untouched = (panel.margin_changes(runner, edits, items) == 0).mean(axis=1)
    silent = (panel.activations(runner, dictionary, items, positions) <= 0).mean()
    drawn = pd.DataFrame({"features": pd.Series(sets), "untouched": untouched})
    return Uniform(drawn, float((silent ** len(sets[0])).mean()))
