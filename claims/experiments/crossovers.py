"""Where in the stack an attractor overtakes the answer.

Both functions take attractor-minus-answer margins at the lens's checkpoints, and return a
relative depth: 0 at the embedding, 1 after the last block, None if there is no crossover.
"""

from collections.abc import Sequence


def earliest_crossover(margins: Sequence[float]) -> float | None:
    """The first checkpoint at which the attractor is ahead at all."""
    return _first_depth([margin > 0 for margin in margins])


def decisive_crossover(margins: Sequence[float]) -> float | None:
    """The first checkpoint from which the attractor stays ahead."""
    return _first_depth([min(margins[start:]) > 0 for start in range(len(margins))])


def _first_depth(ahead: list[bool]) -> float | None:
    return ahead.index(True) / (len(ahead) - 1) if any(ahead) else None
