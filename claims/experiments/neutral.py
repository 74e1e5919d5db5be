"""The grid's guard: what its arms do to text that has nothing to do with the task."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from claimsuite import Positions, Run, Runner
from claimsuite.saes import ScaleFeatures

from .grid import Arm

if TYPE_CHECKING:
    from claimsuite.saes import Sae

# An edit at the last position alone could not change a perplexity.
POSITIONS = Positions.AFTER_BOS


def side_effects(
    runner: Runner,
    passages: tuple[str, ...],
    dictionary: Sae,
    arms: tuple[Arm, ...],
    scales: tuple[float, ...],
) -> pd.DataFrame:
    """For each arm and scale, the perplexity, its relative `shift`, and how often the arm fires."""
    plain = [Run(passage) for passage in passages]
    streams = runner.streams(plain, dictionary.site, POSITIONS)
    active = dictionary.activations(np.concatenate(streams)) > 0

    cells = [(arm, scale) for arm in arms for scale in scales]
    edits = [ScaleFeatures(dictionary, arm.features, scale, POSITIONS) for arm, scale in cells]
    losses = runner.losses(plain + [Run(text, (edit,)) for edit in edits for text in passages])
    base, *perplexities = np.exp(np.concatenate(losses).reshape(1 + len(cells), -1).mean(axis=1))
    return pd.DataFrame(
        {
            "arm": arm.name,
            "features": arm.ids,
            "scale": scale,
            "perplexity": perplexity,
            "shift": perplexity / base - 1,
            "firings": active[:, list(arm.features)].sum(),
        }
        for (arm, scale), perplexity in zip(cells, perplexities, strict=True)
    )
