"""`--update-baseline`."""

from pathlib import Path

from ..errors import InputError
from .baseline import Baseline
from .diagnosis import first_difference
from .drift import against_baseline
from .record import ClaimResult, Record
from .wording import describe_move


def update_baseline(record: Record, path: Path) -> list[str]:
    """Says what it changed. A claim that held still keeps its entry, so the diff stays small."""
    if broken := [claim.id for claim in record.claims if claim.verdict == "error"]:
        others = f" and {len(broken) - 1} more are" if broken[1:] else " is"
        raise InputError(f"The baseline was not updated: {broken[0]}{others} in error.")
    if record.run.status == "incomplete":
        raise InputError("The baseline was not updated: the run is incomplete.")

    baseline = Baseline.read(path)  # again, since another run may have written it meanwhile
    accepted, lines = [], []
    for measured in record.measured:
        claim = against_baseline(measured, baseline, record.environment.resources, record.inputs)
        if changes := _changes(claim, baseline, record):
            accepted.append(claim)
            lines += [f"  {claim.id}: {change}" for change in changes]
    if not accepted:
        return [f"{path} needed no change."]
    baseline.with_claims(record, accepted).write(path)
    return [f"Updated {len(accepted)} of the claims in {path}:", *lines]


def _changes(claim: ClaimResult, baseline: Baseline, record: Record) -> list[str]:
    entry = baseline.claims.get(claim.id)
    if entry is None:
        return ["added"]
    if claim.moved:
        return [describe_move(move) for move in claim.moved]
    if claim.baseline == "none" or len(entry.figures) != len(claim.figures):
        return ["replaced, as its figures or its precision are not the same"]
    # Left with its old run, it would be blamed on this difference at its next drift.
    then = baseline.runs[entry.run]
    if difference := first_difference(claim, then, record.environment.resources, record.inputs):
        return [f"the same figures, after a change in {difference}"]
    return []
