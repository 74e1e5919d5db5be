"""A chart as inline SVG. Shapes, dashes and numbers tell its parts apart, not colour alone."""

from __future__ import annotations

import io
import re
import textwrap
import zlib
from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from ..verdicts.record import Chart, Point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#8c4a9e", "#b07d00", "#56a0d3", "#666666"]
MARKERS = ["o", "s", "^", "v", "P", "X", "*"]
DASHES = ["-", "--", ":", "-."]
PUBLISHED: dict[str, Any] = {
    "marker": "D",
    "markersize": 9,
    "markerfacecolor": "none",
    "color": "black",
    "linestyle": "none",
}
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "claimsuite",
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
WIDTH = 5.6  # inches


def svg(chart: Chart, published: Mapping[str, float], name: str) -> str:
    """`published` has figures by name, in the chart's unit. `name` keeps its ids from others'."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    points = [point for point in chart.points if point.y is not None]
    printed = [
        point.model_copy(update={"y": published[point.figure]})
        for point in chart.points
        if point.figure and point.figure in published
    ]
    with rc_context(STYLE):
        figure = Figure(figsize=(WIDTH, 2.9), layout="constrained")
        axes = figure.subplots()
        {"lines": _lines, "dots": _dots, "heat": _heat}[chart.kind](axes, chart, points, printed)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside lower center", ncols=3, frameon=False)
        text = io.StringIO()
        figure.savefig(text, format="svg")
    return _inline(text.getvalue(), prefix=f"c{zlib.crc32(name.encode()):08x}")


def _lines(axes: Axes, chart: Chart, points: list[Point], printed: list[Point]) -> None:
    for style, own in zip(_styles(), _by_series(points), strict=False):
        axes.plot(*_columns(own), label=_label(own[0].series), markersize=4, **style)
    if printed:
        axes.plot(*_columns(printed), label="published", **PUBLISHED)
    measured = {point.figure: point for point in points}
    for point in printed:  # shows which series a stray published value belongs to
        if own_point := measured.get(point.figure):
            axes.plot(*_columns([point, own_point]), color="#888", linewidth=0.6)
    ticks = list(dict.fromkeys(point.x for point in points))
    if len(ticks) <= 13:
        axes.set_xticks(ticks, list(map(_label, ticks)))
    if min(_columns(points)[1]) < 0 < max(_columns(points)[1]):
        axes.axhline(0, color="#888", linewidth=0.6)
    axes.set(xlabel=_label(chart.x), ylabel=textwrap.fill(chart.y, 30))


def _dots(axes: Axes, chart: Chart, points: list[Point], printed: list[Point]) -> None:
    """A row for each x, so that long names stay level."""
    rows = {name: row for row, name in enumerate(dict.fromkeys(p.x for p in points + printed))}
    for name, row in rows.items():
        values = _columns([point for point in points if point.x == name])[1] or [np.nan]
        axes.plot([min(values), max(values)], [row, row], color="#bbb", linewidth=1)
    for style, own in zip(_styles(), _by_series(points), strict=False):
        names, values = _columns(own)
        style |= {"linestyle": "none", "markersize": 5, "label": _label(own[0].series)}
        axes.plot(values, [rows[name] for name in names], **style)
    if printed:
        names, values = _columns(printed)
        axes.plot(values, [rows[name] for name in names], label="published", **PUBLISHED)
    if min(_columns(points + printed)[1]) < 0 < max(_columns(points + printed)[1]):
        axes.axvline(0, color="#888", linewidth=0.6)
    axes.set_yticks(range(len(rows)), [textwrap.shorten(str(n), 36, placeholder="…") for n in rows])
    axes.set(xlabel=_label(chart.y), ylim=(len(rows) - 0.4, -0.6))
    axes.figure.set_size_inches(WIDTH, 1.1 + 0.21 * len(rows))  # type: ignore[union-attr]


def _heat(axes: Axes, chart: Chart, points: list[Point], printed: list[Point]) -> None:
    """Darker is larger in size. Each cell that stands out shows its value, with its sign."""
    columns = {x: index for index, x in enumerate(dict.fromkeys(point.x for point in points))}
    rows = {name: index for index, name in enumerate(dict.fromkeys(p.series for p in points))}
    grid = np.full((len(rows), len(columns)), np.nan)
    for point in points:
        grid[rows[point.series], columns[point.x]] = point.y
    reach = np.nanmax(np.abs(grid)) or 1
    axes.pcolormesh(grid, cmap="RdBu", vmin=-reach, vmax=reach)

    captions = {(rows.get(p.series), columns.get(p.x)): f"\n({p.y:g})" for p in printed}
    for (row, column), value in np.ndenumerate(grid):
        caption = captions.get((row, column), "")
        if caption or abs(value) > reach * (0.1 if grid.size > 30 else -1):
            colour = "white" if abs(value) > 0.6 * reach else "black"
            look: dict[str, Any] = {"ha": "center", "va": "center", "color": colour}
            size = 7 if grid.size > 30 else 9
            axes.text(column + 0.5, row + 0.5, f"{value:.2f}{caption}", size=size, **look)
    axes.set_xticks(np.arange(len(columns)) + 0.5, list(map(_label, columns)))
    axes.set_yticks(np.arange(len(rows)) + 0.5, list(map(_label, rows)))
    axes.invert_yaxis()
    axes.set_xlabel(_label(chart.x))
    axes.set_title(_label(chart.y) + (" (published in brackets)" if printed else ""), size=9)
    axes.figure.set_size_inches(WIDTH, 1.4 + 0.28 * len(rows))  # type: ignore[union-attr]


def _label(x: float | str) -> str:
    return " ".join(x.split()) if isinstance(x, str) else f"{x:g}"


def _styles() -> Any:
    looks = zip(cycle(COLOURS), cycle(MARKERS), cycle(DASHES))
    return ({"color": c, "marker": marker, "linestyle": dashes} for c, marker, dashes in looks)


def _by_series(points: list[Point]) -> list[list[Point]]:
    names = dict.fromkeys(point.series for point in points)
    return [[point for point in points if point.series == name] for name in names]


def _columns(points: list[Point]) -> tuple[list[Any], list[Any]]:
    return [point.x for point in points], [point.y for point in points]


def _inline(document: str, prefix: str) -> str:
    """Drops what only a file of its own needs, and the digits that no screen can show."""
    drawing = document[document.index("<svg") :]
    drawing = re.sub(r"<(metadata|style)\b.*?</\1>", "", drawing, flags=re.DOTALL)

    def tidy(tag: re.Match[str]) -> str:
        text = re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", tag[0])
        text = re.sub(r'(?<= id=")|(?<=href="#)|(?<=url\(#)', prefix, text)
        return re.sub(r"\s+", " ", re.sub(r"(?<=\.\d\d)\d+", "", text))

    return re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", tidy, drawing))
