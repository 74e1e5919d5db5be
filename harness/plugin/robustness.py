"""`--robustness`: runs a claim's own test again under each variation. No verdict depends on it."""

from collections.abc import Iterator

import pytest
from _pytest.runner import runtestprotocol

from ..errors import InputError, Unavailable, first_line
from ..progress import Progress
from ..verdicts.evidence import Message
from ..verdicts.judge import judge_version
from ..verdicts.record import ClaimResult, VariationResult, VersionResult
from ..verdicts.variations import Variant, Variation
from .collection import CLAIM_TEST, ClaimTest
from .worker import CLAIM, VERSION

ERROR = pytest.StashKey[BaseException | None]()


class Robustness:
    def __init__(self, variations: list[Variation]) -> None:
        self._variations = variations

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """pytest's own protocol, but the reports are held back until the variations have run."""
        if CLAIM_TEST not in item.stash:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        for report in reports:
            if hasattr(report, "claimsuite"):
                message = Message.model_validate_json(report.claimsuite)
                if message.result.figures:
                    message.result.variations = list(self._vary(item, nextitem, message.result))
                vars(report)["claimsuite"] = message.model_dump_json()
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if VERSION in item.stash and call.excinfo:
            item.stash[ERROR] = call.excinfo.value

    def _vary(
        self, item: pytest.Item, nextitem: pytest.Item | None, result: ClaimResult
    ) -> Iterator[VariationResult]:
        test = item.stash[CLAIM_TEST]
        for variation in self._variations:
            versions = [v for v in variation.versions_for(result.id) if v.bears_on(result)]
            if versions and _applies(variation, test, result):
                label = f"{result.id} under {variation.name}"
                yield VariationResult(
                    name=variation.name,
                    kind=variation.table.kind,
                    about=variation.table.about,
                    possible=variation.possible if variation.table.draw else len(versions),
                    versions=[_run(item, nextitem, v) for v in Progress(versions, desc=label)],
                )


def _applies(variation: Variation, test: ClaimTest, result: ClaimResult) -> bool:
    if test.heavy and variation.table.draw:  # each draw would load the larger models again
        return False
    return variation.concerns(test.expectation, inconclusive=result.verdict == "inconclusive")


def _run(item: pytest.Item, nextitem: pytest.Item | None, version: Variant) -> VersionResult:
    item.stash[VERSION], item.stash[ERROR] = version, None
    try:
        runtestprotocol(item, log=False, nextitem=nextitem)
    finally:
        del item.stash[VERSION]
    if error := item.stash[ERROR]:
        problem = str(error) if isinstance(error, InputError | Unavailable) else first_line(error)
        return VersionResult(label=version.label, problem=problem)
    return judge_version(
        item.stash[CLAIM_TEST].expectation, item.stash[CLAIM].measured, version.label
    )
