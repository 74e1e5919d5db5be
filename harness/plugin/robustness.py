"""`--robustness`: runs a claim's own test again under each variation. No verdict depends on it."""

from collections.abc import Callable, Iterator

from ..inference.conventions import Conventions
from ..progress import Progress
from ..verdicts.inputs import InputSet
from ..verdicts.judge import judge_version
from ..verdicts.measured import VersionResult
from ..verdicts.movement import holds_still
from ..verdicts.record import ClaimResult, VariationResult
from ..verdicts.variations import Variant, Variation
from .attempts import Attempt
from .collection import ClaimTest

Rerun = Callable[[InputSet, Conventions | None], Attempt]


def vary(
    variations: list[Variation], test: ClaimTest, result: ClaimResult, read: set[str], rerun: Rerun
) -> Iterator[VariationResult]:
    """`read` names the inputs that the test read, whether or not its table lists them."""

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
        offered = variation.versions_for(result.id)
        listed = [one for one in offered if one.bears_on(result)]
        variants = listed or [one for one in offered if not one.changed.isdisjoint(read)]
        if not (variants and _applies(variation, test, result)):
            continue
        label = f"{result.id} under {variation.name}"
        versions = [run(variant) for variant in Progress(variants, desc=label)]
        # A test may read an input that none of its figures depends on, which is no robustness.
        if listed or any(_differs(version, result) for version in versions):
            yield VariationResult(
                name=variation.name,
                kind=variation.table.kind,
                about=variation.table.about,
                possible=variation.possible if variation.table.draw else len(variants),
                versions=versions,
            )


def _differs(version: VersionResult, usual: ClaimResult) -> bool:
    for figure in usual.figures:
        varied = figure.model_copy(update={"measured": version.values.get(figure.name)})
        if not holds_still(varied, figure.value, noise=figure.noise):
            return True
    return False


def _applies(variation: Variation, test: ClaimTest, result: ClaimResult) -> bool:
    if test.heavy and variation.table.draw:  # each draw would load the larger models again
        return False
    return variation.concerns(test.expectation, inconclusive=result.verdict == "inconclusive")
