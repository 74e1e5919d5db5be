"""What a claim's variations add up to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..verdicts.measured import FigureResult, Measured, VersionResult
from ..verdicts.record import Chart, ClaimResult, Point, Rows, VariationKind, VariationResult
from ..verdicts.wording import show_number, show_value

KINDS: dict[VariationKind, str] = {
    "choice": "other choices",
    "resample": "resampled items",
    "assumed": "other assumed inputs",
    "placebo": "placebo",
}
MOST_NAMED = 8  # a variation with more versions is shown by its range alone


@dataclass(frozen=True)
class Robustness:
    claim: ClaimResult

    @property
    def tally(self) -> str:
        """For the choices alone, which a hundred draws would otherwise outvote."""
        choices = [v for own in self.claim.variations if own.kind == "choice" for v in own.versions]
        unmeasured = sum(version.problem is not None for version in choices)
        held = self._held(self._versions("choice"))
        return held + f" ({unmeasured} not measured)" * bool(unmeasured)

    @property
    def sentences(self) -> list[str]:
        found = []
        if self.tally:
            found.append(f"Other choices under which the direction holds: {self.tally}.")
            if any(figure.points_as_printed is False for figure in self.claim.figures):
                found.append("It does not hold on the usual inputs.")
        if resampled := self._held(self._versions("resample")):
            found.append(f"Resamples in which the direction holds: {resampled}.")
        choices = [v for v in self.claim.variations if v.kind == "choice" and any(self._weight(v))]
        if choices:
            found.append(f"The choice that matters most: {max(choices, key=self._weight).name}.")
        printed = [
            (figure, values)
            for figure in self.claim.figures
            if figure.published_number is not None and figure.assumed and not figure.ok
            if (values := self._numbers(figure, "assumed"))
        ]
        if printed:
            within = sum(_within(figure, values) for figure, values in printed)
            found.append(
                f"Of the printed values that differ, {within} of {len(printed)} lie within the "
                "range of the other assumed inputs."
            )
        return found

    @property
    def variations(self) -> Rows:
        rows = []
        for variation in self.claim.variations:
            done, count = _evaluated(variation), len(variation.versions)
            versions = f"{count} of {variation.possible:,}" if count < variation.possible else count
            problems = [version.problem for version in variation.versions if version.problem]
            note = f" {len(problems)} could not be measured: {problems[0]}" if problems else ""
            rows.append(
                {
                    "Variation": variation.name,
                    "Kind": variation.kind,
                    "Versions": versions,
                    "Direction holds": self._held(done),
                    "About": variation.about + note,
                }
            )
        return rows

    @property
    def ranges(self) -> Rows:
        kinds = [kind for kind in KINDS if self._versions(kind)]
        return [
            {"Figure": f.label, "Published": f.published or "", "Usual": _show(f, f.measured)}
            | {KINDS[kind].capitalize(): self._range(f, kind) for kind in kinds}
            for f in self.claim.figures
            if isinstance(f.measured, int | float) and kinds
        ]

    @property
    def versions(self) -> Rows:
        return [
            {
                "Version": f"{variation.name}: {version.label}",
                "Figures that change": "; ".join(self._changes(version)) or "none",
            }
            for variation in self.claim.variations
            if len(variation.versions) <= MOST_NAMED
            for version in _evaluated(variation)
        ]

    @property
    def curve(self) -> tuple[Chart, dict[str, float]] | None:
        """The specification curve of the printed figure that varies most, with that figure."""
        everything = [v for variation in self.claim.variations for v in _evaluated(variation)]
        printed = [figure for figure in self.claim.figures if figure.published_number is not None]
        figure = max(printed, key=lambda figure: _shift(figure, everything), default=None)
        if figure is None or not _shift(figure, everything):
            return None
        usual = cast(float, figure.measured)
        points = [Point(x="usual inputs", y=usual, series="usual", figure=figure.name)]
        for variation in self.claim.variations:
            many = len(variation.versions) > MOST_NAMED
            points += [
                Point(
                    x=variation.name if many else f"{version.label} ({variation.name})",
                    y=value,
                    series=KINDS[variation.kind],
                )
                for version in _evaluated(variation)
                if isinstance(value := version.values[figure.name], int | float)
            ]
        points.sort(key=lambda point: point.y or 0)
        title, unit = f"{figure.label} under each variation", figure.label + " (%)" * figure.percent
        chart = Chart(title=title, kind="dots", x="variation", y=unit, points=points)
        return chart, {figure.name: figure.published_number or 0}

    def _changes(self, version: VersionResult) -> Iterator[str]:
        for figure in self.claim.figures:
            value, fails = (
                _show(figure, version.values[figure.name]),
                figure.name in version.reversed,
            )
            only_a_direction = figure.published is None and isinstance(figure.measured, dict | list)
            if value != _show(figure, figure.measured) and (fails or not only_a_direction):
                yield f"{figure.label}: {value}" + " (direction fails)" * fails

    def _versions(self, kind: VariationKind) -> list[VersionResult]:
        return [v for own in self.claim.variations if own.kind == kind for v in _evaluated(own)]

    def _held(self, versions: list[VersionResult]) -> str:
        if not versions or all(figure.points_as_printed is None for figure in self.claim.figures):
            return ""
        return f"{sum(not version.reversed for version in versions)} of {len(versions)}"

    def _weight(self, variation: VariationResult) -> tuple[float, float]:
        """First how often it turns a direction, then how far it moves a figure."""
        versions = _evaluated(variation)
        usual = {figure.name for figure in self.claim.figures if figure.points_as_printed is False}
        turned = [set(version.reversed) != usual for version in versions]
        shift = max(_shift(figure, versions) for figure in self.claim.figures)
        return sum(turned) / max(len(turned), 1), shift

    def _numbers(self, figure: FigureResult, kind: VariationKind) -> list[float]:
        return _numbers(figure, self._versions(kind))

    def _range(self, figure: FigureResult, kind: VariationKind) -> str:
        values = self._numbers(figure, kind)
        if not values:
            return ""
        shares = [0.025, 0.975] if kind == "resample" else [0, 1]
        ends = dict.fromkeys(_show(figure, end) for end in np.quantile(values, shares).tolist())
        text = " to ".join(ends)
        if kind == "assumed" and figure.published_number is not None:
            text += " (printed within)" if _within(figure, values) else " (printed outside)"
        return text


def _evaluated(variation: VariationResult) -> list[VersionResult]:
    return [version for version in variation.versions if version.problem is None]


def _numbers(figure: FigureResult, versions: list[VersionResult]) -> list[float]:
    values = (version.values[figure.name] for version in versions)
    return [value for value in values if isinstance(value, int | float)]


def _shift(figure: FigureResult, versions: list[VersionResult]) -> float:
    """The furthest that it moves beyond noise, as a share of its largest size."""
    if not isinstance(usual := figure.measured, int | float):
        return 0
    values = [usual, *_numbers(figure, versions)]
    furthest = max(abs(value - usual) for value in values)
    return furthest / max(map(abs, values)) if furthest > figure.noise else 0


def _within(figure: FigureResult, values: list[float]) -> bool:
    slack = figure.tolerance or 0
    values = [*values, *([figure.measured] if isinstance(figure.measured, int | float) else [])]
    return min(values) - slack <= (figure.published_number or 0) <= max(values) + slack


def _show(figure: FigureResult, value: Measured) -> str:
    if isinstance(value, int | float):
        return show_number(value) + "%" * figure.percent
    return show_value(value)
