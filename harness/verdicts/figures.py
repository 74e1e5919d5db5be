"""The kinds of figure that are not one number: a set, a text, an order and a trend."""

import unicodedata
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, StrictBool, Tag, field_validator

from ..datafiles import Text, reject_repeats
from .figure_base import Figure, finite, plain
from .measured import Comparison, Target
from .number_figure import NumberFigure, Rank

__all__ = ["AnyFigure", "NumberFigure", "Rank"]


def _as_typed(text: str) -> str:
    """expected/ keeps no stray spaces, so the token " Paris" is the text "Paris"."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


class SetFigure(Figure):
    members: tuple[Text, ...] = Field(alias="set")
    or_fewer: StrictBool = False

    @field_validator("members")
    @classmethod
    def _has_no_repeats(cls, members: tuple[str, ...]) -> tuple[str, ...]:
        reject_repeats(members)
        return members

    @property
    def stepwise(self) -> bool:
        return True

    @property
    def target(self) -> Target:
        return Target(
            published=", ".join(self.members) or "none",
            condition="or fewer" if self.or_fewer else None,
            rule={"set or fewer" if self.or_fewer else "set": ", ".join(sorted(self.members))},
        )

    def compare(self, measured: Any) -> Comparison:
        if isinstance(measured, str | Mapping) or not isinstance(measured, Collection):
            raise TypeError(f"should be a collection of names, not {measured!r}")
        found = {str(plain(member)) for member in measured}
        names = set(map(_as_typed, found))
        ok = names <= set(self.members) if self.or_fewer else names == set(self.members)
        return Comparison(**dict(self.target), measured=sorted(found), ok=ok, direction_held=ok)


class TextFigure(Figure):
    text: Text

    @property
    def stepwise(self) -> bool:
        return True

    @property
    def target(self) -> Target:
        return Target(published=self.text, rule={"text": self.text})

    def compare(self, measured: Any) -> Comparison:
        if not isinstance(measured, str | None):
            raise TypeError(f"should be text, not {measured!r}")
        ok = _as_typed(measured or "") == self.text
        return Comparison(**dict(self.target), measured=measured, ok=ok)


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

    @property
    def target(self) -> Target:
        return Target(
            condition=" > ".join(", ".join(tier) for tier in self.order),
            rule={"order": " > ".join(", ".join(sorted(tier)) for tier in self.order)},
        )

    def compare(self, measured: Any) -> Comparison:
        names = [name for tier in self.order for name in tier]
        if not isinstance(measured, Mapping) or set(measured) != set(names):
            raise TypeError(f"should map {', '.join(names)} to numbers, not {measured!r}")
        found = {name: finite(measured[name]) for name in names if measured[name] is not None}
        ok = len(found) == len(names) and all(
            found[larger] > found[smaller]
            for upper, lower in pairwise(self.order)
            for larger in upper
            for smaller in lower
        )
        return Comparison(
            **dict(self.target),
            measured={name: found.get(name) for name in names},
            ok=ok,
            direction_held=ok,
        )


class TrendFigure(Figure):
    """No step goes the wrong way, and at least one goes the right way."""

    trend: Literal["rising", "falling"]

    @property
    def target(self) -> Target:
        return Target(condition=self.trend, rule={"trend": self.trend})

    def compare(self, measured: Any) -> Comparison:
        if isinstance(measured, Mapping | set | frozenset):
            raise TypeError(f"should be a sequence of numbers, not {measured!r}")
        values = [finite(value) for value in measured]
        if len(values) < 2:
            raise ValueError("a trend needs two values or more")
        ordered = sorted(values, reverse=self.trend == "falling")
        ok = values == ordered and values[0] != values[-1]
        return Comparison(**dict(self.target), measured=values, ok=ok, direction_held=ok)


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
