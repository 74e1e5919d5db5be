"""The report's tables as rows of plain text, for either format to escape and lay out."""

from typing import Any

from ..verdicts import wording
from ..verdicts.measured import FigureResult
from ..verdicts.record import VERDICTS, ClaimResult, Record, Rows
from . import robustness, summary


def verdicts(record: Record) -> Rows:
    counts = zip(VERDICTS, summary.verdict_counts(record), strict=True)
    return [row | {"Meaning": summary.MEANINGS[verdict]} for verdict, row in counts]


def coverage(record: Record) -> Rows:
    return [
        {
            "Paper": paper.title,
            "Findings": paper.findings,
            "With a test": paper.claims_in_suite,
            "Measured in this run": sum(c.paper == name and bool(c.figures) for c in record.claims),
        }
        for name, paper in record.papers.items()
    ]


def figures(results: list[FigureResult]) -> Rows:
    return [
        {
            "Figure": figure.label,
            "Published": _expected(figure),
            "Measured": wording.show_measured(figure),
            "Difference": wording.show_difference(figure),
            "Tolerance": wording.show_tolerance(figure),
            "Result": _outcome(figure),
        }
        for figure in results
    ]


def alternatives(claim: ClaimResult) -> Rows:
    return [
        {
            "Other reading": reading,
            "Matches the paper": "yes" if trial.held else "no",
            "Figures that differ": "; ".join(
                f"{figure.label} {wording.show_measured(figure)}"
                for figure in trial.figures
                if not figure.ok
            ),
        }
        for reading, trial in claim.alternatives.items()
    ]


def exhibit(rows: Rows) -> Rows:
    return [
        {
            heading: cell if isinstance(cell, str) else wording.show_number(cell)
            for heading, cell in row.items()
        }
        for row in rows
    ]


def _expected(figure: FigureResult) -> str:
    if figure.published is not None and figure.condition:
        return f"{figure.published} ({figure.condition})"
    return figure.published or figure.condition or ""


def _outcome(figure: FigureResult) -> str:
    if figure.ok:
        return "holds (fitted)" if figure.fitted else "holds"
    return "differs (assumed input)" if figure.assumed else "differs"


def remarks(claim: ClaimResult) -> list[str]:
    """Why the claim did not run or did not match, then whatever expected/ has to add."""
    in_the_table = {wording.describe(figure) for figure in claim.figures}
    lines = [line for line in (claim.reason or "").splitlines() if line not in in_the_table]
    lines += [f"Moved: {wording.describe_move(move)}" for move in claim.moved]
    lines += _by_figure("Known discrepancy", {f.label: f.discrepancy for f in claim.figures})
    lines += _by_figure("About the check", {f.label: f.why for f in claim.figures})
    fitted = "Used to choose {}, so no independent evidence."
    lines += _by_figure(
        "Fitted", {f.label: f.fitted and fitted.format(f.fitted) for f in claim.figures}
    )
    if claim.superseded:
        lines.append(f"Superseded: {claim.superseded}")
    if claim.note:
        lines.append(f"Note: {claim.note}")
    return lines


def _by_figure(heading: str, texts: dict[str, str | None]) -> list[str]:
    return [
        f"{heading} ({', '.join(label for label in texts if texts[label] == text)}): {text}"
        for text in dict.fromkeys(texts.values())
        if text
    ]


def inputs(record: Record) -> Rows:
    return [
        {"Input": name, "Source": entry.source, "About": entry.about, "Value": _flat(entry.value)}
        for name, entry in record.inputs.items()
    ]


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_flat(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(
            " / ".join(map(str, i.values())) if isinstance(i, dict) else str(i) for i in value
        )
    return str(value)


def headlines(record: Record) -> Rows:
    return [
        {
            "Claim": claim.id,
            "Finding": f"{claim.finding} {summary.what_differs(claim)}",
            "Against the paper": summary.verdict_name(claim.verdict),
            "Baseline": claim.baseline,
        }
        | (
            {
                "Holds under other choices": robustness.tally(
                    claim, robustness.versions_of(claim, "choice")
                )
            }
            if summary.varied(record)
            else {}
        )
        for claim in summary.headlines(record)
    ]


def cross_checks(record: Record) -> Rows:
    return [
        {
            "What is compared": check.about,
            "Printed": check.printed,
            "Recomputed": wording.show_number(check.recomputed) + "%" * check.printed.endswith("%"),
            "Result": "agree" if check.agrees else "differ",
            "Claims": ", ".join(check.claims),
        }
        for check in sorted(record.cross_checks, key=lambda check: check.agrees)
    ]


def checks(record: Record) -> Rows:
    return [
        {"Check": check.name, "Result": "passed" if check.ok else "FAILED", "Detail": check.detail}
        for check in record.checks
    ]


def environment(record: Record) -> Rows:
    env = record.environment
    commit = (env.commit or "unknown") + (", with uncommitted changes" if env.dirty else "")
    facts = {
        "Started": record.run.started,
        "Commit": commit,
        "Device": env.device + (f" ({env.gpu})" if env.gpu else ""),
        "Precision": f"{env.dtype}, TF32 {'on' if env.tf32 else 'off'}",
        "Engine": env.engine,
        "SAE release": env.sae_release,
        "Python": f"{env.python} on {env.platform}",
        "Packages": ", ".join(f"{name} {version}" for name, version in env.packages.items()),
    }
    for name, resource in env.resources.items():
        parts = [resource.source + (f"@{resource.revision}" if resource.revision else "")]
        if resource.dtype:
            parts.append(f"{resource.dtype}, {'' if resource.processed else 'un'}processed weights")
        parts += [f"{file} SHA-256 {digest}" for file, digest in resource.sha256.items()]
        facts[name] = "; ".join(parts)
    return [{"Item": item, "Value": value} for item, value in facts.items()]
