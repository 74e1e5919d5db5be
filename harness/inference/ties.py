"""Comparisons of logits that are so close that other hardware could decide them the other way."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np


def near_ties(logits: np.ndarray, tokens: Sequence[int] | None, noise: float) -> dict[str, int]:
    """The winner of each close pair: of `tokens`, or of the top two of a whole vocabulary."""
    if tokens is None:
        tokens = np.argpartition(logits, -2)[-2:].tolist()
        logits = logits[tokens]
    scores = dict(zip(tokens, logits.tolist(), strict=True))
    return {
        f"{one}/{other}": one if scores[one] >= scores[other] else other
        for one, other in combinations(sorted(scores), 2)
        if abs(scores[one] - scores[other]) <= noise
    }
