"""Has a claim moved since its baseline?"""

import math
from collections.abc import Mapping

from .baseline import AcceptedClaim, Baseline
from .diagnosis import first_difference
from .record import ClaimResult, FigureResult, InputRecord, Measured, Move, Resource

# Rounding in float32 grows with a figure's size, which a floor alone would not allow for.
RELATIVE_NOISE = 1e-5


def against_baseline(
    claim: ClaimResult,
    baseline: Baseline,
    resources: Mapping[str, Resource],
    inputs: Mapping[str, InputRecord],
) -> ClaimResult:
    """The claim with its `baseline` and `moved` filled in. Its outcome is left to the caller."""
    accepted = baseline.claims.get(claim.id)
    if accepted is None or not claim.figures:
        return claim.model_copy(update={"baseline": "none", "moved": []})
    run = baseline.runs[accepted.run]
    then = run.environment.resources
    # Precision is an input: the largest models run in float16 on a GPU and float32 on a CPU.
    if any(then[name].dtype != resources[name].dtype for name in claim.resources if name in then):
        return claim.model_copy(update={"baseline": "none", "moved": []})

    known = [figure for figure in claim.figures if figure.name in accepted.figures]
    moving = [figure for figure in known if not _holds_still(figure, accepted)]
    by_a_tie = (
        any(accepted.ties.get(tie, winner) != winner for tie, winner in claim.ties.items())
        and all(figure.stepwise for figure in moving)
        and not first_difference(claim, run, resources, inputs)
    )
    status = "unchanged" if len(known) == len(claim.figures) else "none"
    if moving and not by_a_tie:
        status = "drifted"
    moved = [Move(label=f.label, old=accepted.figures[f.name], new=f.value) for f in moving]
    return claim.model_copy(update={"baseline": status, "moved": moved})


def _holds_still(figure: FigureResult, accepted: AcceptedClaim) -> bool:
    span = accepted.spans.get(figure.name)
    if span and figure.interval:
        return figure.interval[0] <= span[1] and span[0] <= figure.interval[1]
    return _close(accepted.figures[figure.name], figure.value, figure.noise)


def _close(old: Measured, new: Measured, noise: float) -> bool:
    match old, new:
        case int() | float(), int() | float():
            return math.isclose(old, new, rel_tol=noise and RELATIVE_NOISE, abs_tol=noise)
        case list(), list():
            return len(old) == len(new) and all(map(_close, old, new, [noise] * len(old)))
        case dict(), dict():
            return old.keys() == new.keys() and all(_close(old[k], new[k], noise) for k in old)
    return old == new
