"""What an edit does to text that has nothing to do with the task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from claimsuite import Intervention, Positions, Run, Runner
from claimsuite.saes import ScaleFeatures

from .grid import Arm

if TYPE_CHECKING:
    from claimsuite.saes import Sae

# An edit at the last position alone could not change a perplexity.
POSITIONS = Positions.AFTER_BOS


def perplexities(
    runner: Runner, passages: tuple[str, ...], edits: Sequence[Intervention]
) -> pd.DataFrame:
    """A row for each edit: the text's perplexity under it, and its relative `shift`."""
    runs = [Run(text) for text in passages]
    runs += [Run(text, (edit,)) for edit in edits for text in passages]
    losses = np.concatenate(runner.losses(runs)).reshape(1 + len(edits), -1)
    found = np.exp(losses.mean(axis=1))
    return pd.DataFrame({"perplexity": found[1:], "shift": found[1:] / found[0] - 1})


def side_effects(
    runner: Runner,
    passages: tuple[str, ...],
    dictionary: Sae,
    arms: tuple[Arm, ...],
    scales: tuple[float, ...],
) -> pd.DataFrame:
    """For each arm and scale, `perplexities`, and how often the arm's features fire.

    `firing_rate` is the share of positions at which any of them does.
    """
    streams = runner.streams([Run(text) for text in passages], dictionary.site, POSITIONS)
    active = dictionary.activations(np.concatenate(streams)) > 0

    cells = [(arm, scale) for arm in arms for scale in scales]
    edits = [ScaleFeatures(dictionary, arm.features, scale, POSITIONS) for arm, scale in cells]
    rows = pd.DataFrame(
        {
            "arm": arm.name,
            "features": arm.ids,
            "scale": scale,
            "firings": active[:, list(arm.features)].sum(),
            "firing_rate": active[:, list(arm.features)].any(axis=1).mean(),
        }
        for arm, scale in cells
    )
    return rows.join(perplexities(runner, passages, edits))
