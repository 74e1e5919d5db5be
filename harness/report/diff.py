"""`claimsuite diff`: one run held against another, as if that were its baseline."""

from dataclasses import dataclass

from tabulate import tabulate

from ..verdicts import wording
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


def compare(old: Record, new: Record, *, strict: bool = False) -> Diff:
    """`strict` is for two runs of one command: the new one must be green, and measure as much."""
    baseline = Baseline.of(old)
    claims = [
        against_baseline(c, baseline, new.environment.resources, new.inputs) for c in new.claims
    ]
    new = new.model_copy(update={"claims": claims, "baseline_updated": False})
    new.diagnosis = diagnose(new, baseline)

    before, after = ({c.id: verdict_name(c.verdict) for c in run.claims} for run in (old, new))
    compared = sum(claim.baseline != "none" for claim in claims)
    lost = sum(after.get(claim.id) == verdict_name("not_run") for claim in old.measured)
    alarms = _alarms(old, new) + ([] if compared else ["No claim was measured in both runs."])
    alarms += [problem for problem in new.problems if strict and problem not in alarms]
    notes = [f"Measured in both runs: {compared} of {len(before.keys() | after.keys())} claims."]
    notes += [f"No longer measured: {wording.claims(lost)}."] if lost else []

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
    return Diff(
        headlines=[drift.headline(new) or "No claim drifted.", *alarms, *notes],
        sections={title: rows for title, rows in sections.items() if rows},
        clean=not (alarms or new.drifted or (strict and lost)),
    )


def _alarms(old: Record, new: Record) -> list[str]:
    """What has newly gone wrong, drift aside."""
    failed_checks = {check.name for check in old.checks if not check.ok}
    alarms = [
        f"Self-check failed: {check.name}: {check.detail}"
        for check in new.checks
        if not check.ok and check.name not in failed_checks
    ]
    failed = {(claim.id, claim.verdict) for claim in old.claims if claim.outcome == "failed"}
    failing = [
        claim
        for claim in new.claims
        if claim.outcome == "failed" and claim.baseline != "drifted"
        if (claim.id, claim.verdict) not in failed
    ]
    for first in failing[:1]:
        reason = (first.reason or "it drifted from its own baseline").splitlines()[0]
        alarms.append(f"Newly failing: {len(failing)}, such as {first.id}: {reason}")
    return alarms + (["The new run is incomplete."] if new.run.status == "incomplete" else [])
