"""From a claim's measurements to its verdict, figure by figure."""

from collections.abc import Mapping, Sequence

from .expectations import Expectation
from .record import ClaimResult, Comparison, FigureResult, Outcome, Verdict
from .wording import describe


def judge(claim: Expectation, measured: Mapping[str, object]) -> ClaimResult:
    declared = claim.table.figures
    problems = [f"{name}: declared but not measured" for name in declared if name not in measured]
    problems += [f"{name}: measured but not declared" for name in measured if name not in declared]
    if problems:
        return errored(claim, "\n".join(problems))

    figures = []
    for name, figure in declared.items():
        try:
            figures.append(_figure_result(claim, name, figure.compare(measured[name])))
        except (TypeError, ValueError) as error:
            return errored(claim, f"{name}: {error}")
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
