"""What the HTML report draws for a claim: each chart with its text alternative."""

from dataclasses import dataclass

from markupsafe import Markup

from ..verdicts.record import Chart, ClaimResult, Rows
from ..verdicts.wording import show_value
from . import charts


@dataclass(frozen=True)
class Plot:
    title: str
    summary: str
    rows: Rows
    svg: Markup


def of_claim(claim: ClaimResult) -> list[Plot]:
    """A claim measures fractions, whatever the paper printed."""
    published = {
        figure.name: number / (100 if figure.percent else 1)
        for figure in claim.figures
        if (number := figure.published_number) is not None
    }
    return [
        draw(chart, published, f"{claim.id} {index}")
        for index, chart in enumerate(claim.charts)
        if any(point.y is not None for point in chart.points)
    ]


def draw(chart: Chart, published: dict[str, float], name: str) -> Plot:
    values = [point.y for point in chart.points if point.y is not None]
    summary = (
        f"{chart.title}: {chart.y} by {chart.x}, from {show_value(min(values), 3)} "
        f"to {show_value(max(values), 3)}."
    )
    # Matplotlib has escaped the text inside the drawing.
    drawing = Markup(charts.svg(chart, published, name))
    return Plot(chart.title, summary, _rows(chart, published), drawing)


def _rows(chart: Chart, published: dict[str, float]) -> Rows:
    """The chart as a table, with a row for each x and a column for each series."""
    series = dict.fromkeys((point.series or chart.y for point in chart.points), "")
    rows: dict[float | str, dict[str, str]] = {}
    for point in chart.points:
        cell = show_value(point.y, 3)
        if point.figure in published:
            cell += f" (published {show_value(published[point.figure])})"
        row = rows.setdefault(point.x, {chart.x: show_value(point.x)} | series)
        row[point.series or chart.y] = cell
    return list(rows.values())
