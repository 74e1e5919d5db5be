"""A source that the user named must give the run something, or the run is red."""

from collections.abc import Iterator, Mapping

from ..resources.spec import SAE
from ..verdicts.record import ClaimResult, SelfCheck


def unused_sources(named: Mapping[str, str], claims: list[ClaimResult]) -> Iterator[SelfCheck]:
    """A failed check for each option in `named` whose resource claims asked for, and none got.

    An SAE release with only some of the layers is of use, and the others are merely missing.
    """
    used = {_declared(name) for claim in claims for name in claim.resources}
    reasons = {
        _declared(absent.resource): absent.reason
        for claim in reversed(claims)
        for absent in claim.missing
        if absent.kind == "refused"
    }
    for name, option in named.items():
        if name in reasons and name not in used:
            title = f"{option} names something that the claims can use"
            yield SelfCheck(name=title, ok=False, detail=reasons[name])


def _declared(resource: str) -> str:
    """The record's "sae L9" is the suite's "sae"."""
    return SAE if resource.startswith(f"{SAE} L") else resource
