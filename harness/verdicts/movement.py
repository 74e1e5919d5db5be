"""Whether a figure has moved by more than arithmetic alone could move it."""

from collections.abc import Callable, Collection
from functools import partial

from .measured import FigureResult, Measured
from .noise import LARGEST_SHARE, Arithmetic, allowed_move


def holds_still(
    figure: FigureResult,
    old: Measured,
    span: tuple[int, int] | None = None,
    *,
    noise: float,
    models: Collection[Arithmetic] = (),
) -> bool:
    """`span` is the best and the worst that a rank could have been within noise.

    `noise` is the suite's floor for the figure, and `models` are those behind it.
    """
    new, own = figure.value, figure.interval
    if span and own and isinstance(old, int) and isinstance(new, int):
        # The new span is as wide as today's floor makes it, so it can't excuse a move alone.
        near = abs(new - old) <= max(span[1] - span[0] + 1, LARGEST_SHARE * old)
        if _within(old, span) and _within(new, own):
            return near and own[0] <= span[1] and span[0] <= own[1]
    allowed = partial(allowed_move, unit=figure.unit, suite_floor=noise, models=models)
    return _close(old, new, allowed)


def _within(rank: int, span: tuple[int, int]) -> bool:
    return span[0] <= rank <= span[1]


def _close(old: object, new: object, allowed: Callable[[float], float]) -> bool:
    match old, new:
        case int() | float(), int() | float():
            return abs(new - old) <= allowed(max(abs(old), abs(new)))
        case list(), list():
            pairs = zip(old, new, strict=False)
            return len(old) == len(new) and all(_close(a, b, allowed) for a, b in pairs)
        case dict(), dict():
            return old.keys() == new.keys() and all(_close(old[k], new[k], allowed) for k in old)
    return old == new
