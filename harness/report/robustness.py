"""Whether a finding survives its variations, and whether a placebo gives it too.

Only the key figures count. A claim that names none is tallied on its directions: its signs,
bounds, orders, sets and texts.
"""

from ..verdicts.measured import FigureResult, VersionResult
from ..verdicts.record import ClaimResult, Record, VariationKind, VariationResult
from ..verdicts.wording import listing, show_value

KINDS: dict[VariationKind, str] = {
    "choice": "other choices",
    "resample": "resamples of the items",
    "assumed": "other guesses",
    "placebo": "placebos",
}
CHANCE = 0.05  # one of many drawn placebos may give any result
MOST_NAMED = 3


def sentences(claim: ClaimResult) -> list[str]:
    """What the variations say of the finding, the most important first. Empty if none ran."""
    return [*warnings(claim), *_tallies(claim), *_rescues(claim), *_within_the_guesses(claim)]


def warnings(claim: ClaimResult) -> list[str]:
    """Those of `sentences` that nobody should cite the finding without."""
    placebos = [
        f"A placebo gives this finding too ({_passing(claim, placebo)}), so it is no evidence for "
        f"the paper's explanation. The placebo: {placebo.about}"
        for placebo in _passing_placebos(claim)
    ]
    holding = {figure.name for figure in tallied(claim) if _holds_as_measured(figure)}
    reversing = [name for name, version in _choices(claim) if holding & set(version.reversed)]
    what = "a key figure" if claim.key_figures else "a direction"
    choices = "Other choices reverse" if reversing[1:] else "Another choice reverses"
    return placebos + [f"{choices} {what}: {_some(reversing)}."] * bool(reversing)


def placebo_passes(record: Record) -> list[ClaimResult]:
    """The claims whose finding also comes out where the paper's explanation can't apply."""
    return [claim for claim in record.claims if _passing_placebos(claim)]


def tallied(claim: ClaimResult) -> list[FigureResult]:
    if any(figure.key for figure in claim.declared):
        return claim.key_figures
    return [figure for figure in claim.figures if figure.points_as_printed is not None]


def holds(claim: ClaimResult, version: VersionResult) -> bool | None:
    """None if the version broke, lacks a figure that decides, or nothing is tallied."""
    names = {figure.name for figure in tallied(claim)}
    if names & set(version.reversed):
        return False
    return True if names and names <= version.values.keys() else None


def tally(claim: ClaimResult, versions: list[VersionResult], noun: str = "") -> str:
    """As in "2 of 4 choices (1 not measured)". A version without a result is never left out."""
    if not (versions and tallied(claim)):
        return ""
    results = [holds(claim, version) for version in versions]
    lacking = f" ({results.count(None)} not measured)" * (None in results)
    return f"{results.count(True)} of {len(results)} {noun}".strip() + lacking


def versions_of(claim: ClaimResult, kind: VariationKind) -> list[VersionResult]:
    return [version for own in claim.variations if own.kind == kind for version in own.versions]


def numbers(figure: FigureResult, versions: list[VersionResult]) -> list[float]:
    values = (version.values.get(figure.name) for version in versions)
    return [value for value in values if isinstance(value, int | float)]


def spans_the_published(figure: FigureResult, values: list[float]) -> bool:
    slack = figure.tolerance or 0
    values = [*values, *([figure.measured] if isinstance(figure.measured, int | float) else [])]
    return min(values) - slack <= (figure.published_number or 0) <= max(values) + slack


def version_name(variation: VariationResult, version: VersionResult) -> str:
    return f"{variation.name} “{show_value(version.label)}”"


def _holds_as_measured(figure: FigureResult) -> bool:
    return figure.asserted if figure.key else bool(figure.points_as_printed)


def _passing_placebos(claim: ClaimResult) -> list[VariationResult]:
    if any(figure.key for figure in claim.unmeasured):  # part of a finding is not the finding
        return []
    return [
        own
        for own in claim.variations
        if own.kind == "placebo"
        and sum(bool(holds(claim, v)) for v in own.versions) > CHANCE * len(own.versions)
    ]


def _passing(claim: ClaimResult, placebo: VariationResult) -> str:
    if placebo.versions[1:]:
        return f"{placebo.name}, in {tally(claim, placebo.versions)}"
    return version_name(placebo, placebo.versions[0])


def _choices(claim: ClaimResult) -> list[tuple[str, VersionResult]]:
    choices = [own for own in claim.variations if own.kind == "choice"]
    return [(version_name(own, version), version) for own in choices for version in own.versions]


def _tallies(claim: ClaimResult) -> list[str]:
    if not tallied(claim):
        return ["No key figure was measured, so nothing is tallied."] * bool(claim.variations)
    subject = "The finding" if claim.key_figures else "Its direction"
    if any(figure.key for figure in claim.unmeasured):
        subject = "What was measured of the finding"
    counts = {kind: tally(claim, versions_of(claim, kind), noun) for kind, noun in KINDS.items()}
    placebos = counts.pop("placebo")
    parts = list(filter(None, counts.values()))
    lines = [f"{subject} holds under {listing(parts)}."] * bool(parts)
    if placebos and not _passing_placebos(claim):
        absent = all(holds(claim, version) is False for version in versions_of(claim, "placebo"))
        lines += ["No placebo gives it." if absent else f"{subject} appears in {placebos}."]
    return lines


def _rescues(claim: ClaimResult) -> list[str]:
    if all(map(_holds_as_measured, tallied(claim))):
        return []
    names = [name for name, version in _choices(claim) if holds(claim, version)]
    return [f"It fails as measured, but holds under {_some(names)}."] * bool(names)


def _within_the_guesses(claim: ClaimResult) -> list[str]:
    within = [
        spans_the_published(figure, values)
        for figure in claim.figures
        if figure.published_number is not None and figure.assumed and not figure.ok
        if (values := numbers(figure, versions_of(claim, "assumed")))
    ]
    line = f"The other guesses span {sum(within)} of the {len(within)} printed values that differ."
    return [line] * bool(within)


def _some(names: list[str]) -> str:
    rest = len(names) - MOST_NAMED
    return listing(names[:MOST_NAMED] + [f"{rest} more"] * (rest > 0))
