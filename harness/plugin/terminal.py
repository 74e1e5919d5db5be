"""What a run says when it starts and when it ends."""

from collections.abc import Iterable
from pathlib import Path

from tabulate import tabulate

from ..report import drift, summary
from ..report.files import HTML
from ..resources.sources import Sources
from ..resources.spec import CORPUS, SAE, Resources
from ..resources.weights import HubModel
from ..verdicts.record import Record
from .collection import ClaimTest

MOST_LISTED = 5


def opening(tests: Iterable[ClaimTest], resources: Resources, sources: Sources) -> list[str]:
    needs = [set(test.needs) for test in tests]
    used = {name for names in needs if names <= sources.requested for name in names}
    unasked = set().union(*needs) - sources.requested

    downloads = []
    for name, source in sources.models.items():
        if name in used and isinstance(source, HubModel) and not source.cached:
            entry = resources.models[name]
            size = f" ({entry.download_gb:g} GB)" if source == entry.source else ""
            downloads.append(f"{source}{size}")
    if SAE in used and not sources.sae.folder:
        size = "" if sources.replicating else f" ({resources.sae.download_gb:g} GB each)"
        downloads.append(f"the uncached layers of {sources.sae.name} that the claims use{size}")
    if CORPUS in used and not sources.corpus:
        downloads.append(f"the start of {resources.corpus.dataset} (streamed)")

    device = sources.device
    lines = [f"Device: {device.name}" + (f" ({device.gpu})" if device.gpu else "")]
    if device.warning:
        lines.append(f"WARNING: {device.warning}")
    lines.append(f"To download: {', '.join(dict.fromkeys(downloads)) or 'nothing'}")
    if unasked:
        names = ", ".join(name for name in resources.names if name in unasked)
        lines.append(f"Left out without --heavy: {names}")
    return lines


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
