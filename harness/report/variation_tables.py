"""A claim's variations as rows of plain text."""

from collections.abc import Iterator

import numpy as np

from ..verdicts.measured import FigureResult, Measured, VersionResult
from ..verdicts.record import ClaimResult, Rows, VariationKind, VariationResult
from ..verdicts.wording import show_number, show_value
from . import robustness

MOST_LISTED = 8


def is_listed(variation: VariationResult) -> bool:
    """Whether each version is shown by name. Many draws are shown by their range alone."""
    return variation.kind == "choice" or len(variation.versions) <= MOST_LISTED


def variations(claim: ClaimResult) -> Rows:
    rows = []
    for variation in claim.variations:
        count, about = len(variation.versions), variation.about
        if count < variation.possible:
            about += f" A seeded sample: {count} of {variation.possible:,}."
        if problems := [version.problem for version in variation.versions if version.problem]:
            about += f" {len(problems)} could not be measured: {problems[0]}"
        verb = "appears" if variation.kind == "placebo" else "holds"
        tally = robustness.tally(claim, variation.versions)
        rows.append(
            {
                "Variation": f"{variation.name} ({variation.kind})",
                _tallied(claim): f"{verb} in {tally}" if tally else "not tallied",
                "About": about,
            }
        )
    return rows


def ranges(claim: ClaimResult) -> Rows:
    kinds = [kind for kind in robustness.KINDS if robustness.versions_of(claim, kind)]
    return [
        {"Figure": f.label, "Published": f.published or "", "Measured": show(f, f.measured)}
        | {robustness.KINDS[kind].capitalize(): _range(claim, f, kind) for kind in kinds}
        for f in claim.figures
        if isinstance(f.measured, int | float) and kinds
    ]


def versions(claim: ClaimResult) -> Rows:
    return [
        {
            "Version": robustness.version_name(variation, version),
            _tallied(claim): result(claim, variation, version),
            "Figures that change": version.problem or "; ".join(_changes(claim, version)) or "none",
        }
        for variation in filter(is_listed, claim.variations)
        for version in variation.versions
    ]


def result(claim: ClaimResult, variation: VariationResult, version: VersionResult) -> str:
    """Holding is good news under a choice and bad news under a placebo, so the words differ."""
    held = robustness.holds(claim, version)
    if held is None:
        return "not measured" if version.problem or robustness.tallied(claim) else "not tallied"
    if variation.kind == "placebo":
        return "appears in the placebo too" if held else "absent from the placebo"
    return "holds" if held else "fails"


def show(figure: FigureResult, value: Measured) -> str:
    if isinstance(value, int | float):
        return show_number(value) + "%" * figure.percent
    return show_value(value)


def _tallied(claim: ClaimResult) -> str:
    return "The finding" if any(figure.key for figure in claim.declared) else "Its direction"


def _changes(claim: ClaimResult, version: VersionResult) -> Iterator[str]:
    for figure in claim.figures:
        if figure.name not in version.values:
            yield f"{figure.label}: not measured"
            continue
        value, fails = show(figure, version.values[figure.name]), figure.name in version.reversed
        only_a_direction = figure.published is None and isinstance(figure.measured, dict | list)
        if value != show(figure, figure.measured) and (fails or not only_a_direction):
            yield f"{figure.label}: {value}" + " (fails)" * fails


def _range(claim: ClaimResult, figure: FigureResult, kind: VariationKind) -> str:
    tried = robustness.versions_of(claim, kind)
    values = robustness.numbers(figure, tried)
    if not values:
        return "no number"
    shares = [0.025, 0.975] if kind == "resample" else [0, 1]
    ends = dict.fromkeys(show(figure, end) for end in np.quantile(values, shares).tolist())
    notes = [f"{len(tried) - len(values)} gave no number"] * (len(values) < len(tried))
    if kind == "assumed" and figure.published_number is not None:
        within = robustness.spans_the_published(figure, values)
        notes.append(f"the published value lies {'within' if within else 'outside'}")
    return " to ".join(ends) + f" ({'; '.join(notes)})" * bool(notes)
