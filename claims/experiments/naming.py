"""From an item or a dose to the name of its figure."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


def by_figure_name(values: Mapping[str, T], pattern: str = "{}") -> dict[str, T]:
    return {pattern.format(name.replace(" ", "_")): value for name, value in values.items()}


def dose_name(dose: float) -> str:
    """1.5 is alpha_1p5."""
    return f"alpha_{dose:.1f}".replace(".", "p")
