"""What a run says in the terminal when it ends."""

from tabulate import tabulate

from ..verdicts.record import Record
from . import drift, notices, summary

MOST_LISTED = 5


def closing(record: Record) -> list[str]:
    blocks = [
        _table(notices.standing_counts(record)),
        _answers(record),
        _table(summary.verdict_counts(record)),
        [line] if (line := summary.replication(record)) else [],
        notices.explanations(record),
        [*notices.unrun(record), *notices.caveats(record), *record.problems],
        drift.alarms(record),
        [] if record.baseline_updated else _first(drift.loosened(record)),
        [] if record.baseline_updated else _first(drift.moves(record)),
        drift.standing(record),
    ]
    return [line for block in filter(None, blocks) for line in ("", *block)][1:]


def _answers(record: Record) -> list[str]:
    """A line for each claim of a short run, and else for each finding that does not stand."""
    short = len(record.claims) <= 2 * MOST_LISTED
    claims = [claim for claim in record.claims if short or claim.stands is False]
    lines = [f"{claim.id}: {claim.answer}" for claim in claims[: 4 * MOST_LISTED]]
    return lines + [f"and {len(claims) - len(lines)} more, in the report"] * (
        claims[len(lines) :] != []
    )


def _table(rows: list[dict[str, str | int]]) -> list[str]:
    return tabulate(rows, headers="keys").splitlines()


def _first(rows: list[dict[str, str]]) -> list[str]:
    if not rows:
        return []
    table = tabulate(rows[:MOST_LISTED], "keys", disable_numparse=True, maxcolwidths=70)
    more = [f"and {len(rows) - MOST_LISTED} more, in the report"] * (len(rows) > MOST_LISTED)
    return table.splitlines() + more
