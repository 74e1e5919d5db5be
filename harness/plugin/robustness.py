"""`--robustness`: runs a claim's own test again under each variation. No verdict depends on it."""

from collections.abc import Callable, Iterator

from ..inference.conventions import Conventions
from ..progress import Progress
from ..verdicts.inputs import InputSet
from ..verdicts.judge import judge_version
from ..verdicts.measured import VersionResult
from ..verdicts.record import ClaimResult, VariationResult
from ..verdicts.variations import Variant, Variation
from .attempts import Attempt
from .collection import ClaimTest

Rerun = Callable[[InputSet, Conventions | None], Attempt]


def vary(
    variations: list[Variation], test: ClaimTest, result: ClaimResult, rerun: Rerun
) -> Iterator[VariationResult]:
    def run(variant: Variant) -> VersionResult:
        attempt = rerun(variant.inputs, variant.conventions)
        if attempt.problem:
            return VersionResult(label=variant.label, problem=attempt.problem)
        varied = variant.conventions.model_dump(exclude_defaults=True)
        if unread := sorted(varied.keys() - attempt.claim.usage.conventions_read):
            problem = f"Nothing that the claim measures follows conventions.{unread[0]}."
            return VersionResult(label=variant.label, problem=problem)
        return judge_version(test.expectation, attempt.claim.measured, variant.label)

    for variation in variations:
        variants = [one for one in variation.versions_for(result.id) if one.bears_on(result)]
        if variants and _applies(variation, test, result):
            label = f"{result.id} under {variation.name}"
            yield VariationResult(
                name=variation.name,
                kind=variation.table.kind,
                about=variation.table.about,
                possible=variation.possible if variation.table.draw else len(variants),
                versions=[run(variant) for variant in Progress(variants, desc=label)],
            )


def _applies(variation: Variation, test: ClaimTest, result: ClaimResult) -> bool:
    if test.heavy and variation.table.draw:  # each draw would load the larger models again
        return False
    return variation.concerns(test.expectation, inconclusive=result.verdict == "inconclusive")
