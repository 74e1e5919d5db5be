"""Figures that are measured on a sample of prompts, and so carry a sampling error."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

CONFIDENCE = 0.95

Groups = Iterable[Hashable] | None


@dataclass(frozen=True)
class Estimate:
    """A `value` with its standard `error` and its 95% interval, from a sample of `size` items.

    `spread` is the standard deviation of one item. `groups` counts the groups, if it has any.
    """

    value: float
    error: float
    low: float
    high: float
    size: int
    spread: float
    groups: int | None = None

    def __float__(self) -> float:
        return self.value

    @property
    def freedom(self) -> int:
        return (self.groups or self.size) - 1


class Mean(Estimate):
    """The mean of a sample, as in `claim.check(mean=Mean(margins))`.

    For paired data pass the differences. With `groups`, such as each prompt's template, the error
    allows for the groups being a sample too, as they are if the finding is about any wording.
    """

    def __init__(self, values: Iterable[float], groups: Groups = None) -> None:
        sample = _sample(values)
        super().__init__(**_around(float(sample.mean()), sample - sample.mean(), groups))


class Share(Estimate):
    """The share of a sample that is true, as in `Share(margins > 0)`. Its interval is Wilson's."""

    def __init__(self, hits: Iterable[bool], groups: Groups = None) -> None:
        from scipy.stats import binomtest

        sample = _sample(hits)
        if not np.isin(sample, (0, 1)).all():
            raise ValueError("a Share takes true and false values; for other numbers use a Mean")
        found = _around(float(sample.mean()), sample - sample.mean(), groups)
        # If all agree, nothing shows that a group's items are independent, so each counts once.
        count = (found["groups"] if sample.std() == 0 else None) or len(sample)
        successes = round(sample.mean() * count)
        # Two more hits and misses (Agresti and Coull), or 100 hits of 100 would have no error.
        cautious = (successes + 2) / (count + 4)
        spread = math.sqrt(cautious * (1 - cautious))
        error = spread / math.sqrt(count)
        if found["error"] <= error or groups is None:
            interval = binomtest(successes, count).proportion_ci(CONFIDENCE, "wilson")
            found |= {"error": error, "low": float(interval.low), "high": float(interval.high)}
        found |= {"low": max(found["low"], 0.0), "high": min(found["high"], 1.0), "spread": spread}
        super().__init__(**found)


class Ratio(Estimate):
    """One mean over another, as in `Ratio(with_the_circuit, with_the_whole_model)`.

    The two are `paired` if they were measured on the same prompts, in the same order.
    """

    def __init__(
        self,
        numerators: Iterable[float],
        denominators: Iterable[float],
        groups: Groups = None,
        *,
        paired: bool = True,
    ) -> None:
        top, bottom = _sample(numerators), _sample(denominators)
        if (paired and len(top) != len(bottom)) or (groups is not None and not paired):
            raise ValueError("paired samples must be equally long, and only they can have groups")
        if bottom.mean() == 0:
            raise ValueError("the mean of the denominators is zero")
        ratio = float(top.mean() / bottom.mean())
        if paired:  # the delta method
            super().__init__(**_around(ratio, (top - ratio * bottom) / bottom.mean(), groups))
        else:
            variance = top.var(ddof=1) / len(top) + ratio**2 * bottom.var(ddof=1) / len(bottom)
            error, size = math.sqrt(variance) / abs(bottom.mean()), min(len(top), len(bottom))
            super().__init__(**_with_interval(ratio, float(error), size, error * math.sqrt(size)))


def critical_value(two_sided: float, freedom: int) -> float:
    """Student's t that chance exceeds this often, which for a large sample is the normal z."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - two_sided / 2))


def _sample(values: Iterable[Any]) -> np.ndarray:
    sample = np.array([float(value) for value in values])
    if len(sample) < 2 or not np.isfinite(sample).all():
        raise ValueError("a sample needs two values or more, all of them finite")
    return sample


def _around(value: float, residuals: np.ndarray, groups: Groups) -> dict[str, Any]:
    """`residuals` is how much each item pulls the value. A group's items pull together."""
    size, spread = len(residuals), float(residuals.std(ddof=1))
    if groups is None:
        return _with_interval(value, spread / math.sqrt(size), size, spread)
    numbers: dict[Hashable, int] = {}
    members = [numbers.setdefault(group, len(numbers)) for group in groups]
    if len(members) != size or len(numbers) < 2:
        raise ValueError("`groups` needs an entry for each item, and two groups or more")
    pulls, count = np.bincount(members, residuals), len(numbers)
    error = math.sqrt(count / (count - 1) * (pulls**2).sum()) / size
    return _with_interval(value, error, size, spread, count)


def _with_interval(
    value: float, error: float, size: int, spread: float, groups: int | None = None
) -> dict[str, Any]:
    reach = critical_value(1 - CONFIDENCE, (groups or size) - 1) * error
    interval = {"low": value - reach, "high": value + reach}
    return {
        "value": value,
        "error": error,
        "size": size,
        "spread": spread,
        "groups": groups,
    } | interval
