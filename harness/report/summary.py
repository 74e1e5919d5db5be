"""What the terminal and both reports say about a run as a whole."""

from ..verdicts.record import VERDICTS, ClaimResult, Record, Verdict
from ..verdicts.wording import show_measured

MEANINGS: dict[Verdict, str] = {
    "reproduced": "Every figure matches the paper.",
    "inconclusive": "Some figures differ, but each rests on an input that we had to assume.",
    "contradicted": "A figure differs although its inputs are printed or recovered.",
    "not_run": "A model, SAE or corpus was not to be had, or not asked for.",
    "error": "The claim could not be judged, because something broke.",
}
SIGNS: dict[Verdict, str] = dict(zip(VERDICTS, "✓?✗–!", strict=True))
LONGEST_EXAMPLE = 70
WORST_FIRST = ("error", "contradicted", "inconclusive", "reproduced", "not_run")


def verdict_name(verdict: Verdict) -> str:
    return verdict.replace("_", " ")


def counts(claims: list[ClaimResult]) -> dict[Verdict, int]:
    return {verdict: sum(claim.verdict == verdict for claim in claims) for verdict in VERDICTS}


def headlines(record: Record) -> list[ClaimResult]:
    """Drifted ones first, then the worst verdicts."""
    claims = [claim for claim in record.claims if claim.headline and not claim.superseded]
    return sorted(claims, key=lambda c: (c.baseline != "drifted", WORST_FIRST.index(c.verdict)))


def what_differs(claim: ClaimResult) -> str:
    """So that a slip in a last digit is not read as a finding that fails."""
    missed = [figure for figure in claim.figures if not figure.ok]
    if not missed:
        return ""
    first, count = missed[0], len(claim.figures)
    text = f"{first.label}: {show_measured(first)} against {first.published or first.condition}"
    if len(text) > LONGEST_EXAMPLE:
        text = first.label
    return f"Figures that differ: {len(missed)} of {count} ({text}{', ...' * bool(missed[1:])})."


def varied(record: Record) -> bool:
    return any(claim.variations for claim in record.claims)


def verdict_counts(record: Record) -> list[dict[str, str | int]]:
    rows: list[dict[str, str | int]] = []
    for verdict in VERDICTS:
        claims = [claim for claim in record.claims if claim.verdict == verdict]
        rows.append(
            {
                "Verdict": verdict_name(verdict),
                "Claims": len(claims),
                "Headline": sum(claim.headline and not claim.superseded for claim in claims),
                "Superseded": sum(bool(claim.superseded) for claim in claims),
            }
        )
    return rows


def fitted_only(record: Record) -> int:
    """How many claims are reproduced by figures that were all used to choose their inputs."""
    reproduced = [claim for claim in record.claims if claim.verdict == "reproduced"]
    return sum(all(figure.fitted for figure in claim.figures) for claim in reproduced)


def replication(record: Record) -> str | None:
    trials = [claim.replication for claim in record.claims if claim.replication]
    if not trials:
        return None
    held = sum(trial.held for trial in trials)
    return (
        f"Replication on {record.environment.sae_release}: the direction held in {held} of "
        f"{len(trials)} claims. These count as not run above, since the paper used another release."
    )
