"""Turn attention heads down or off, and ask for the capitals again."""

from collections.abc import Iterable

import pandas as pd

from claimsuite import Positions, Runner, ScaleHead

from .battery import score_trials
from .inputs import Inputs


def locate(name: str) -> tuple[int, int]:
    """The layer and the head of a name such as L9H8."""
    layer, head = name.removeprefix("L").split("H")
    return int(layer), int(head)


def scaled(
    heads: Iterable[str], scale: float = 0.0, positions: Positions = Positions.ALL
) -> list[ScaleHead]:
    return [ScaleHead(*locate(name), scale, positions) for name in heads]


def remove_heads(runner: Runner, inputs: Inputs) -> pd.DataFrame:
    """Paper 1's ablations, each of which adds heads to the one before."""
    domain, retrieval = inputs.capitals, inputs.retrieval_heads
    removals = {
        "none": (),
        "main": retrieval.main,
        "retrieval": retrieval.heads,
        "retrieval and suppression": retrieval.heads + inputs.suppression_heads.heads,
    }
    trials = [
        ({"removed": name}, fact, domain.run(fact, *scaled(heads)))
        for name, heads in removals.items()
        for fact in domain.candidates
    ]
    return score_trials(runner, domain, trials)


def scale_heads(runner: Runner, inputs: Inputs) -> pd.DataFrame:
    """Paper 2's: the retrieval heads at each scale."""
    domain, heads = inputs.capitals, inputs.retrieval_heads.heads
    trials = [
        ({"scale": scale}, fact, domain.run(fact, *scaled(heads, scale)))
        for scale in sorted({*inputs.head_scales.scales, 0.0}, reverse=True)
        for fact in domain.candidates
    ]
    return score_trials(runner, domain, trials)
