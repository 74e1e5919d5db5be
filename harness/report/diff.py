"""`claimsuite diff`: one run held against another, as if that were its baseline."""

from dataclasses import dataclass

from tabulate import tabulate

from ..verdicts.baseline import Baseline
from ..verdicts.diagnosis import diagnose, environment_changes
from ..verdicts.drift import against_baseline
from ..verdicts.record import Record, Rows
from . import drift, markdown
from .summary import verdict_name


@dataclass(frozen=True)
class Diff:
    headlines: list[str]
    sections: dict[str, Rows]
    clean: bool

    def as_text(self) -> str:
        tables = [
            f"{title}\n{tabulate(rows, headers='keys', disable_numparse=True)}"
            for title, rows in self.sections.items()
        ]
        return "\n\n".join(["\n".join(self.headlines), *tables])

    def as_markdown(self) -> str:
        tables = [f"### {title}\n\n{markdown.table(rows)}" for title, rows in self.sections.items()]
        return "\n\n".join([*(f"**{markdown.escape(line)}**" for line in self.headlines), *tables])


def compare(old: Record, new: Record) -> Diff:
    baseline = Baseline.of(old)
    claims = [against_baseline(c, baseline, new.environment.resources) for c in new.claims]
    new = new.model_copy(update={"claims": claims, "baseline_updated": False})
    new.diagnosis = diagnose(new, baseline)

    before, after = ({c.id: verdict_name(c.verdict) for c in run.claims} for run in (old, new))
    compared = sum(claim.baseline != "none" for claim in claims)
    broken = [c for c in claims if c.verdict == "error" and before.get(c.id) != "error"]
    had_failed = {check.name for check in old.checks if not check.ok}
    alarms = [
        f"Self-check failed: {check.name}: {check.detail}"
        for check in new.checks
        if not check.ok and check.name not in had_failed
    ]
    alarms += [f"Newly in error: {len(broken)}, such as {c.id}: {c.reason}" for c in broken[:1]]
    alarms += [] if compared else ["No claim was measured in both runs."]
    alarms += ["The new run is incomplete."] if new.run.status == "incomplete" else []

    sections: dict[str, Rows] = {
        "Verdicts that changed": [
            {"Claim": name, "Old": verdict, "New": after[name]}
            for name, verdict in before.items()
            if after.get(name, verdict) != verdict
        ],
        "Figures that moved": drift.moves(new),
        "Environment": [
            {"Change": change} for change in environment_changes(old.environment, new.environment)
        ],
    }
    scope = f"Measured in both runs: {compared} of {len(before.keys() | after.keys())} claims."
    return Diff(
        headlines=[drift.headline(new) or "No claim drifted.", *alarms, scope],
        sections={title: rows for title, rows in sections.items() if rows},
        clean=not alarms and not new.drifted,
    )
