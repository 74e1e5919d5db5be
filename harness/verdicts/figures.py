"""What a figure can be held to: a value or bounds, a set, a text, an order or a trend."""

import math
import operator
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from numbers import Integral, Real
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    StrictBool,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from .. import printed
from ..datafiles import Table, Text, reject_repeats
from ..printed import Printed
from .record import Comparison

WHOLE_UNITS = ("count", "rank")
# Far below any step in a share or a depth, and enough for an order or a trend of logits.
UNITLESS_NOISE = 5e-4
_BOUNDS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}


@dataclass(frozen=True)
class Rank:
    """A token's rank, and the best and worst that float noise could make of it."""

    value: int
    best: int
    worst: int


class Figure(Table):
    label: Text | None = None
    unit: Text | None = None
    rests_on: tuple[Text, ...] | None = None
    fitted: Text | None = None
    why: Text | None = None
    discrepancy: Text | None = None
    _floor: Decimal = Decimal(0)

    @field_validator("unit")
    @classmethod
    def _unit_is_known(cls, unit: str, info: ValidationInfo) -> str:
        units = [*WHOLE_UNITS, *(info.context or {}).get("floors", ())]
        if unit not in units:
            raise ValueError(f'unknown unit "{unit}"; the units are {", ".join(units)}')
        return unit

    def model_post_init(self, context: Any) -> None:
        self._floor = Decimal(str((context or {}).get("floors", {}).get(self.unit, 0)))

    @property
    def noise(self) -> float:
        """How far it may move from its baseline."""
        return float(self._floor) if self.unit else UNITLESS_NOISE

    @abstractmethod
    def compare(self, measured: Any) -> Comparison:
        """Raises TypeError or ValueError if `measured` is no measurement of this kind."""


class NumberFigure(Figure):
    published: Text | None = None
    tolerance: Any = None
    above: Any = None
    at_least: Any = None
    below: Any = None
    at_most: Any = None

    @field_validator("published", "tolerance", *_BOUNDS)
    @classmethod
    def _is_a_number(cls, number: object, info: ValidationInfo) -> object:
        printed.parse(number, whole=info.data.get("unit") in WHOLE_UNITS)
        return number

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        numbers = self._numbers()
        if not numbers.keys() - {"tolerance"}:
            raise ValueError("needs one of published, a bound, set, text, order or trend")
        if self._percent and any(n.value and not n.percent for n in numbers.values()):
            raise ValueError("write all of a figure's numbers as percentages, or none")
        if "tolerance" in numbers:
            if self.published is None or self.unit in WHOLE_UNITS:
                raise ValueError("a tolerance needs a published value that is no count or rank")
            if numbers["tolerance"].value < 0:
                raise ValueError("a tolerance can't be negative")
            if numbers["tolerance"].value > self._default_tolerance() and not self.why:
                raise ValueError("a tolerance wider than the default needs a `why`")
        return self

    def _numbers(self) -> dict[str, Printed]:
        return {
            key: printed.parse(getattr(self, key), whole=self.unit in WHOLE_UNITS)
            for key in ("published", "tolerance", *_BOUNDS)
            if getattr(self, key) is not None
        }

    @property
    def _percent(self) -> bool:
        return any(number.percent for number in self._numbers().values())

    @property
    def _scale(self) -> int:
        """Tests measure fractions, and need not know that the paper printed a percentage."""
        return 100 if self._percent else 1

    @property
    def printed_span(self) -> tuple[float, float, float]:
        """The published value as a fraction, and the least and most that round to it."""
        number = self._numbers()["published"]
        rounding = 0 if self.unit in WHOLE_UNITS else number.rounding
        value, low, high = ((number.value + side * rounding) / self._scale for side in (0, -1, 1))
        return float(value), float(low), float(high)

    def _default_tolerance(self) -> Decimal:
        rounding = self._numbers()["published"].rounding
        if self.unit in WHOLE_UNITS or rounding == 0:
            return Decimal(0)
        return rounding + self._floor * self._scale

    def _span(self, measured: object) -> tuple[Decimal, Decimal, Decimal]:
        """The measurement in the printed unit, and the least and most that it stands for."""
        if self.unit != "rank":
            return (Decimal(str(_finite(measured))) * self._scale,) * 3
        if not isinstance(measured, Rank):
            raise TypeError(f"should be a Rank, not {measured!r}")
        return (
            Decimal(int(measured.value)),
            Decimal(int(measured.best)),
            Decimal(int(measured.worst)),
        )

    def compare(self, measured: Any) -> Comparison:
        numbers = self._numbers()
        bounds = [key for key in _BOUNDS if key in numbers]
        condition = ", ".join(f"{key.replace('_', ' ')} {getattr(self, key)}" for key in bounds)
        result = Comparison(
            published=self.published,
            condition=condition or None,
            measured=None,
            percent=self._percent,
            ok=False,
            direction_held=False if bounds else None,
        )
        if measured is None:
            return result

        value, low, high = self._span(measured)
        result.measured = int(value) if isinstance(measured, Integral | Rank) else float(value)
        result.interval = (int(low), int(high)) if isinstance(measured, Rank) else None
        result.ok = all(
            any(_BOUNDS[key](end, numbers[key].value) for end in (low, high)) for key in bounds
        )
        result.direction_held = result.ok if bounds else None
        if self.published is not None:
            target = numbers["published"].value
            stated = numbers.get("tolerance")
            tolerance = stated.value if stated else self._default_tolerance()
            result.difference, result.tolerance = float(value - target), float(tolerance)
            result.ok &= low - tolerance <= target <= high + tolerance
            if numbers["published"].rounding == 0:  # "exactly zero" is a direction too
                result.direction_held = result.ok
        return result


class SetFigure(Figure):
    members: tuple[Text, ...] = Field(alias="set")
    or_fewer: StrictBool = False

    @field_validator("members")
    @classmethod
    def _has_no_repeats(cls, members: tuple[str, ...]) -> tuple[str, ...]:
        reject_repeats(members)
        return members

    def compare(self, measured: Any) -> Comparison:
        if isinstance(measured, str | Mapping) or not isinstance(measured, Collection):
            raise TypeError(f"should be a collection of names, not {measured!r}")
        found = {str(member) for member in measured}
        ok = found <= set(self.members) if self.or_fewer else found == set(self.members)
        return Comparison(
            published=", ".join(self.members) or "none",
            condition="or fewer" if self.or_fewer else None,
            measured=sorted(found),
            ok=ok,
            direction_held=ok,
        )


class TextFigure(Figure):
    text: Text

    def compare(self, measured: Any) -> Comparison:
        if not isinstance(measured, str | None):
            raise TypeError(f"should be text, not {measured!r}")
        return Comparison(published=self.text, measured=measured, ok=measured == self.text)


Tier = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda tier: [tier] if isinstance(tier, str) else tier),
    Field(min_length=1),
]


class OrderFigure(Figure):
    """Names from largest to smallest. Those in an inner list may come in any order."""

    order: tuple[Tier, ...] = Field(min_length=2)

    @field_validator("order")
    @classmethod
    def _has_no_repeats(cls, order: tuple[Tier, ...]) -> tuple[Tier, ...]:
        reject_repeats(name for tier in order for name in tier)
        return order

    def compare(self, measured: Any) -> Comparison:
        names = [name for tier in self.order for name in tier]
        if not isinstance(measured, Mapping) or set(measured) != set(names):
            raise TypeError(f"should map {', '.join(names)} to numbers, not {measured!r}")
        found = {name: _finite(measured[name]) for name in names if measured[name] is not None}
        ok = len(found) == len(names) and all(
            found[larger] > found[smaller]
            for upper, lower in pairwise(self.order)
            for larger in upper
            for smaller in lower
        )
        return Comparison(
            condition=" > ".join(", ".join(tier) for tier in self.order),
            measured={name: found.get(name) for name in names},
            ok=ok,
            direction_held=ok,
        )


class TrendFigure(Figure):
    """No step goes the wrong way, and at least one goes the right way."""

    trend: Literal["rising", "falling"]

    def compare(self, measured: Any) -> Comparison:
        if isinstance(measured, Mapping | set | frozenset):
            raise TypeError(f"should be a sequence of numbers, not {measured!r}")
        values = [_finite(value) for value in measured]
        if len(values) < 2:
            raise ValueError("a trend needs two values or more")
        ordered = sorted(values, reverse=self.trend == "falling")
        ok = values == ordered and values[0] != values[-1]
        return Comparison(condition=self.trend, measured=values, ok=ok, direction_held=ok)


def _finite(number: object) -> float:
    if isinstance(number, bool) or not isinstance(number, Real):
        raise TypeError(f"should be a number, not {number!r}")
    if not math.isfinite(number):
        raise ValueError(f"measured {number}, which is not a finite number")
    return float(number)


def _kind(table: object) -> str:
    keys = table if isinstance(table, dict) else ()
    return next(
        (f"[{key}]" for key in ("set", "text", "order", "trend") if key in keys), "[number]"
    )


AnyFigure = Annotated[
    Annotated[NumberFigure, Tag("[number]")]
    | Annotated[SetFigure, Tag("[set]")]
    | Annotated[TextFigure, Tag("[text]")]
    | Annotated[OrderFigure, Tag("[order]")]
    | Annotated[TrendFigure, Tag("[trend]")],
    Discriminator(_kind),
]
