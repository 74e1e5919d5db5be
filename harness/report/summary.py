"""What the terminal and both reports say about a run as a whole."""

from ..verdicts.record import VERDICTS, Record, Verdict

MEANINGS: dict[Verdict, str] = {
    "reproduced": "Every figure matches the paper.",
    "inconclusive": "Some figures differ, but each rests on an input that we had to assume.",
    "contradicted": "A figure differs although its inputs are printed or recovered.",
    "not_run": "A model or corpus was not to be had, or not asked for.",
    "error": "The claim could not be judged, because something broke.",
}


def verdict_name(verdict: Verdict) -> str:
    return verdict.replace("_", " ")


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


def caveats(record: Record) -> list[str]:
    """Why the counts may not be those of the whole suite on the usual weights."""
    notes = []
    in_suite = sum(paper.claims_in_suite for paper in record.papers.values())
    if len(record.claims) < in_suite:
        notes.append(
            f"This is a partial run: {len(record.claims)} of the suite's {in_suite} claims."
        )
    notes += [
        f"Substitute: {name} was taken from {resource.source}, not from its usual source."
        for name, resource in record.environment.resources.items()
        if resource.substitute
    ]
    return notes
