"""Runs claims, in an xdist worker or in a plain run, and turns verdicts into pytest outcomes."""

from collections.abc import Generator

import pytest

from ..errors import InputError, NotRequested, Unavailable, first_line
from ..verdicts.expectations import Expectation
from ..verdicts.inputs import InputSet
from ..verdicts.judge import errored, judge, not_run
from ..verdicts.record import ClaimResult
from .claim import Claim
from .collection import CLAIM_TEST
from .evidence import Message
from .lab import Lab
from .options import Settings
from .suite import Suite

CLAIM = pytest.StashKey[Claim]()


class Worker:
    def __init__(self, suite: Suite, settings: Settings, lab: Lab) -> None:
        self._suite = suite
        self._settings = settings
        self._lab = lab

    @pytest.fixture
    def claim(self, request: pytest.FixtureRequest) -> Claim:
        """`claim.check(name=value, ...)` hands in the figures that the test measured."""
        claim: Claim = request.node.stash[CLAIM]
        return claim

    @pytest.fixture
    def inputs(self) -> InputSet:
        """Everything in fixtures/."""
        return self._suite.inputs

    @pytest.fixture
    def noise_floors(self) -> dict[str, float]:
        """The floors in expected/noise.toml, by unit."""
        return self._suite.expected.floors

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if test := item.stash.get(CLAIM_TEST, None):
            item.stash[CLAIM] = Claim(self._lab, test.needs)
            self._lab.require(test.needs)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Has the last word, so that no skip or xfail mark can soften a verdict."""
        report = yield
        test = item.stash.get(CLAIM_TEST, None)
        if test is None or (call.when != "call" and call.excinfo is None):
            return report
        claim = item.stash.get(CLAIM, Claim(self._lab, test.needs))
        error = call.excinfo.value if call.excinfo else None
        result = self._result(test.expectation, claim, error)
        result.tables = sorted(claim.evidence.tables)

        # One JSON string, since xdist can send little else.
        vars(report)["claimsuite"] = Message(
            result=result, evidence=claim.evidence
        ).model_dump_json()
        needs_traceback = error is not None and not isinstance(error, InputError | Unavailable)
        self._set_outcome(item, report, result, keep_traceback=needs_traceback and report.failed)
        return report

    def _result(
        self, expected: Expectation, claim: Claim, error: BaseException | None
    ) -> ClaimResult:
        if isinstance(error, Unavailable):
            required = self._settings.must_run(requested=not isinstance(error, NotRequested))
            return not_run(expected, str(error), required=required)
        if error:
            return errored(
                expected, str(error) if isinstance(error, InputError) else first_line(error)
            )
        return judge(expected, claim.measured)

    def _set_outcome(
        self,
        item: pytest.Item,
        report: pytest.TestReport,
        result: ClaimResult,
        *,
        keep_traceback: bool,
    ) -> None:
        vars(report).pop("wasxfail", None)
        reason = result.reason or ""
        rerun = self._settings.rerun_command(result.id)
        if keep_traceback:
            report.sections.append(("Re-run", rerun))
        elif result.outcome == "failed":
            report.outcome = "failed"
            report.longrepr = f"{reason}\n\n{result.id}: {result.verdict}\nRe-run: {rerun}"
        elif result.outcome == "skipped":
            report.outcome = "skipped"
            report.longrepr = (str(item.path), (item.location[1] or 0) + 1, reason)
        elif result.outcome == "xfailed":
            report.outcome, report.longrepr = "skipped", reason
            report.wasxfail = f"{result.verdict}: {reason.splitlines()[0]}"
        else:
            report.outcome, report.longrepr = "passed", None
