"""Whether a figure has moved by more than arithmetic alone could move it."""

from collections.abc import Collection

from .measured import FigureResult, Measured
from .noise import noise_of

# Rounding in float32 grows with a figure's size, which a floor alone would not allow for.
RELATIVE_NOISE = 1e-5
# A small figure drifts by its own scale: no floor excuses a change of more than this share of it.
LARGEST_SHARE = 0.1


def holds_still(
    figure: FigureResult,
    old: Measured,
    span: tuple[int, int] | None = None,
    *,
    noise: float,
    dtypes: Collection[str | None] = (),
) -> bool:
    """`span` is the best and the worst that a rank could have been within noise.

    `noise` is the figure's floor in float32, and `dtypes` are those of the models behind it.
    """
    new, own = figure.value, figure.interval
    if span and own and isinstance(old, int) and isinstance(new, int):
        # The new span is as wide as today's floor makes it, so it can't excuse a move alone.
        near = abs(new - old) <= max(span[1] - span[0] + 1, LARGEST_SHARE * old)
        if _within(old, span) and _within(new, own):
            return near and own[0] <= span[1] and span[0] <= own[1]
    floor = max((noise_of(dtype, noise, figure.unit) for dtype in dtypes), default=noise)
    return _close(old, new, floor, least=_near_zero(figure.unit, noise, floor))


def _near_zero(unit: str | None, float32_floor: float, floor: float) -> float:
    """Near zero a figure with a unit may be nothing but noise, which is far below its floor."""
    if not unit:
        return 0
    if unit == "probability":  # its noise shrinks with it, in any precision
        return LARGEST_SHARE * float32_floor
    if unit == "logit" and floor > float32_floor:  # half precision's floor has no room to spare
        return floor
    return LARGEST_SHARE * floor


def _within(rank: int, span: tuple[int, int]) -> bool:
    return span[0] <= rank <= span[1]


def _close(old: object, new: object, noise: float, least: float) -> bool:
    match old, new:
        case int() | float(), int() | float():
            size = max(abs(old), abs(new))
            allowed = max(min(noise, LARGEST_SHARE * size), least, RELATIVE_NOISE * size)
            return abs(new - old) <= allowed if noise else old == new
        case list(), list():
            pairs = zip(old, new, strict=False)
            return len(old) == len(new) and all(_close(a, b, noise, least) for a, b in pairs)
        case dict(), dict():
            return old.keys() == new.keys() and all(
                _close(old[k], new[k], noise, least) for k in old
            )
    return old == new
