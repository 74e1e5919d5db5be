"""What a run says when it ends."""

from pathlib import Path

from tabulate import tabulate

from ..report import drift, summary
from ..report.files import HTML
from ..verdicts.record import Record

MOST_LISTED = 5


def closing(record: Record, report_dir: Path) -> list[str]:
    lines = tabulate(summary.verdict_counts(record), headers="keys").splitlines()
    if replication := summary.replication(record):
        lines += ["", replication]
    if notices := [*summary.unrun(record), *summary.caveats(record), *record.problems]:
        lines += ["", *notices]
    if headline := drift.headline(record):
        lines += ["", headline]
    if (moves := drift.moves(record)) and not record.baseline_updated:
        lines += [
            "",
            *tabulate(
                moves[:MOST_LISTED], "keys", disable_numparse=True, maxcolwidths=40
            ).splitlines(),
        ]
        lines += [f"and {len(moves) - MOST_LISTED} more, in the report"] * (
            len(moves) > MOST_LISTED
        )
    if standing := drift.standing(record):
        lines += ["", *standing]
    return [*lines, "", f"Report: {report_dir / HTML}"]
