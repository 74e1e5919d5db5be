"""Has a claim moved since its baseline?"""

import math
from collections.abc import Mapping

from .baseline import AcceptedClaim, Baseline
from .diagnosis import first_moved_stage
from .record import ClaimResult, FigureResult, Measured, Move, Resource

# Rounding in float32 grows with a figure's size, which a floor alone would not allow for.
RELATIVE_NOISE = 1e-5


def against_baseline(
    claim: ClaimResult, baseline: Baseline, resources: Mapping[str, Resource]
) -> ClaimResult:
    """The claim with its `baseline` and `moved` filled in. Its outcome is left to the caller."""
    accepted = baseline.claims.get(claim.id)
    if accepted is None or not claim.figures:
        return claim.model_copy(update={"baseline": "none", "moved": []})
    then = baseline.runs[accepted.run].environment.resources
    shared = [name for name in claim.resources if name in then]
    # Precision is an input: the largest models run in float16 on a GPU and float32 on a CPU.
    if any(then[name].dtype != resources[name].dtype for name in shared):
        return claim.model_copy(update={"baseline": "none", "moved": []})

    known = [figure for figure in claim.figures if figure.name in accepted.figures]
    moved = [
        Move(label=figure.label, old=accepted.figures[figure.name], new=figure.value)
        for figure in known
        if not _holds_still(figure, accepted)
    ]
    flipped = [
        tie for tie, winner in claim.ties.items() if accepted.ties.get(tie, winner) != winner
    ]
    if moved and flipped and not first_moved_stage(shared, then, resources):
        return claim.model_copy(update={"baseline": "unchanged", "moved": moved})
    status = "drifted" if moved else "unchanged" if len(known) == len(claim.figures) else "none"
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
