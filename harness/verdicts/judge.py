"""From a claim's measurements to its verdict, figure by figure."""

from collections.abc import Mapping, Sequence

from ..errors import InputError
from .expectations import Expectation
from .figures import WHOLE_UNITS
from .record import ClaimResult, Comparison, FigureResult, Outcome, Trial, Verdict, VersionResult
from .wording import describe

Figures = Mapping[str, object]


def judge(
    claim: Expectation, measured: Figures, alternatives: Mapping[str, Figures] | None = None
) -> ClaimResult:
    """`alternatives` holds figures under other readings of the method. They change no verdict."""
    try:
        result = _verdict(claim, _compare_all(claim, measured))
        for reading, values in (alternatives or {}).items():
            figures = _compare(claim, values)
            result.alternatives[reading] = Trial(held=all(f.ok for f in figures), figures=figures)
    except InputError as error:
        return errored(claim, str(error))
    return result


def judge_replication(claim: Expectation, measured: Figures, release: str) -> ClaimResult:
    """On another SAE release only directions can carry over, and the paper gets no verdict."""
    try:
        figures = [f for f in _compare_all(claim, measured) if f.direction_held is not None]
    except InputError as error:
        return errored(claim, str(error))
    if not figures:
        return errored(claim, "it is marked `replicates`, but no figure has a direction")
    figures = [_direction_only(figure) for figure in figures]
    held = all(figure.ok for figure in figures)
    lines = [f"Replicated on {release} instead, where it {'held' if held else 'did not hold'}."]
    lines += [describe(figure) for figure in figures if not figure.ok]
    result = _result(claim, "not_run", "passed" if held else "xfailed", "\n".join(lines), [])
    result.replication = Trial(held=held, figures=figures)
    return result


def judge_version(claim: Expectation, measured: Figures, label: str) -> VersionResult:
    """Under a variation only the direction is held to the paper, and the values are kept."""
    try:
        figures = _compare_all(claim, measured)
    except InputError as error:
        return VersionResult(label=label, problem=str(error))
    return VersionResult(
        label=label,
        values={figure.name: figure.measured for figure in figures},
        reversed=[figure.name for figure in figures if figure.points_as_printed is False],
    )


def _direction_only(figure: FigureResult) -> FigureResult:
    changes: dict[str, object] = {"ok": figure.direction_held, "assumed": []}
    changes |= dict.fromkeys(["fitted", "discrepancy"])
    if figure.condition:
        changes |= dict.fromkeys(["published", "difference", "tolerance"])
    return figure.model_copy(update=changes)


def _compare_all(claim: Expectation, measured: Figures) -> list[FigureResult]:
    if missing := [name for name in claim.table.figures if name not in measured]:
        raise InputError(f"{', '.join(missing)}: declared but not measured")
    return _compare(claim, measured)


def _compare(claim: Expectation, measured: Figures) -> list[FigureResult]:
    declared = claim.table.figures
    if strangers := [name for name in measured if name not in declared]:
        raise InputError(f"{', '.join(strangers)}: measured but not declared")
    figures = []
    for name in filter(measured.__contains__, declared):
        try:
            figures.append(_figure_result(claim, name, declared[name].compare(measured[name])))
        except (TypeError, ValueError) as error:
            raise InputError(f"{name}: {error}") from error
    return figures


def _verdict(claim: Expectation, figures: list[FigureResult]) -> ClaimResult:
    missed = [figure for figure in figures if not figure.ok]
    contradicted = [figure for figure in missed if not figure.assumed]
    mended = [figure for figure in figures if figure.ok and figure.discrepancy]

    verdict: Verdict = (
        "contradicted" if contradicted else "inconclusive" if missed else "reproduced"
    )
    outcome: Outcome = "xfailed" if missed else "passed"
    if mended or any(not figure.discrepancy for figure in contradicted):
        outcome = "failed"

    lines = [f"{describe(f)}; it holds now, so remove its recorded discrepancy" for f in mended]
    lines += [describe(figure) for figure in contradicted]
    lines += _excuses([figure for figure in missed if figure.assumed], figures)
    return _result(claim, verdict, outcome, "\n".join(lines) or None, figures)


def not_run(claim: Expectation, reason: str, *, required: bool) -> ClaimResult:
    return _result(claim, "not_run", "failed" if required else "skipped", reason, [])


def errored(claim: Expectation, reason: str) -> ClaimResult:
    return _result(claim, "error", "failed", reason, [])


def _figure_result(claim: Expectation, name: str, comparison: Comparison) -> FigureResult:
    figure = claim.table.figures[name]
    rests_on = claim.table.inputs_of(name)
    return FigureResult(
        **dict(comparison),
        name=name,
        label=figure.label or name.replace("_", " "),
        noise=figure.noise,
        stepwise=figure.unit in (None, *WHOLE_UNITS),
        rests_on=list(rests_on),
        assumed=[name for name in rests_on if name in claim.assumed_inputs],
        fitted=figure.fitted,
        why=figure.why,
        discrepancy=figure.discrepancy,
    )


def _excuses(excused: Sequence[FigureResult], figures: Sequence[FigureResult]) -> list[str]:
    if not excused:
        return []
    assumed = ", ".join(dict.fromkeys(name for figure in excused for name in figure.assumed))
    directions = [f.direction_held for f in figures if f.direction_held is not None]
    if not directions:
        direction = "The claim states no sign, order or set that could hold apart from the values."
    else:
        direction = (
            f"The direction (signs, order, sets) {'held' if all(directions) else 'did not hold'}."
        )
    return [
        *map(describe, excused),
        f"Assumed, and so perhaps not the paper's: {assumed}.",
        direction,
    ]


def _result(
    claim: Expectation,
    verdict: Verdict,
    outcome: Outcome,
    reason: str | None,
    figures: list[FigureResult],
) -> ClaimResult:
    table = claim.table
    rests_on = dict.fromkeys(name for figure in table.figures for name in table.inputs_of(figure))
    return ClaimResult(
        id=claim.id,
        verdict=verdict,
        outcome=outcome,
        reason=reason,
        paper=claim.paper,
        topic=claim.topic,
        section=table.section,
        finding=table.finding,
        headline=table.headline,
        superseded=table.superseded,
        note=table.note,
        rests_on=list(rests_on),
        figures=figures,
    )
