"""Drift in words, the same in the terminal, the reports and a diff."""

from ..verdicts import wording
from ..verdicts.record import Record, Rows

MOST_CAUSES = 3


def headline(record: Record) -> str | None:
    diagnosis, count = record.diagnosis, len(record.drifted)
    if diagnosis is None or not (count or diagnosis.first_differences or diagnosis.changes):
        return None
    drifted = f"{wording.claims(count)} drifted" if count else "No claim drifted"
    sentences = [drifted + (", and the baseline was updated" if record.baseline_updated else "")]
    if causes := diagnosis.first_differences:
        more = ["..."] if causes[MOST_CAUSES:] else []
        sentences.append(f"First difference: {'; '.join(causes[:MOST_CAUSES] + more)}")
    elif count:
        sentences.append("No fingerprint moved, so look at the experiments' own code")
    sentences.append(f"Changed: {', '.join(diagnosis.changes) or 'no package'}")
    return ". ".join(sentences) + "."


def moves(record: Record) -> Rows:
    """Sets and texts come first, then numbers, by how far they moved."""
    found = [(claim.id, move) for claim in record.drifted for move in claim.moved]
    return [
        {
            "Claim": claim_id,
            "Figure": move.label,
            "Old": wording.show_value(move.old, wording.MOVE_DIGITS),
            "New": wording.show_value(move.new, wording.MOVE_DIGITS),
        }
        for claim_id, move in sorted(found, key=lambda pair: -pair[1].size)
    ]


def standing(record: Record) -> list[str]:
    """How the claims that did not drift stand to the baseline."""
    lines = []
    if unchanged := [claim for claim in record.measured if claim.baseline == "unchanged"]:
        lines.append(f"Unchanged since the baseline: {wording.claims(len(unchanged))}.")
    if tied := [claim.id for claim in unchanged if claim.moved]:
        lines.append(f"Not counted as drift, as a near-tie went the other way: {', '.join(tied)}.")
    lacking = sum(claim.baseline == "none" for claim in record.measured)
    if lacking and not record.baseline_updated:
        lines.append(f"Measured, but without a baseline: {wording.claims(lacking)}.")
    if (lacking or record.drifted) and not record.baseline_updated:
        lines.append(f"To accept this run's figures: {record.run.accept}")
    return lines
