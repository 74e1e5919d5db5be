"""From an experiment's results to a chart's points."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from claimsuite import Point

DOSE = "dose (multiples of the vector)"


def points(
    series: pd.DataFrame | Mapping[str, Mapping[Any, Any]],
    figure: Callable[[Any, str], str | None] = lambda x, name: None,
) -> list[Point]:
    """Each column is a series over the index. `figure` names the figure at a point, if any."""
    columns: dict[Any, Any] = dict(series.items())
    return [
        Point(x=x, y=None if pd.isna(y) else y, series=str(name), figure=figure(x, str(name)))
        for name, values in columns.items()
        for x, y in values.items()
    ]


def head_grid(effects: pd.DataFrame, figure: Callable[[str], str]) -> list[Point]:
    """The mean patching effect of each head, in a row for each layer."""
    grid = effects.pivot_table("effect", index="head", columns="layer").add_prefix("L")
    return points(grid, lambda head, layer: figure(f"{layer}H{head:.0f}"))
