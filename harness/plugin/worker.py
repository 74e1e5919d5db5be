"""Runs claims, in an xdist worker or in a plain run, and turns verdicts into pytest outcomes."""

from collections.abc import Generator

import pytest

from ..errors import InputError, NotApplicable, NotRequested, OutOfRoom, Unavailable, first_line
from ..resources.pool import ResourcePool
from ..resources.spec import SAE
from ..suite import Suite
from ..verdicts.baseline import Baseline
from ..verdicts.drift import against_baseline
from ..verdicts.evidence import Evidence, Message
from ..verdicts.inputs import InputSet
from ..verdicts.judge import errored, judge, judge_replication, not_run
from ..verdicts.record import ClaimResult
from ..verdicts.variations import Variant
from ..verdicts.wording import describe_move
from .claim import Claim
from .collection import CLAIM_TEST, ClaimTest
from .options import Settings

CLAIM = pytest.StashKey[Claim]()
VERSION = pytest.StashKey[Variant]()  # set while a test runs again for --robustness


class Worker:
    def __init__(
        self, suite: Suite, settings: Settings, pool: ResourcePool, baseline: Baseline
    ) -> None:
        self._suite = suite
        self._settings = settings
        self._pool = pool
        self._baseline = baseline
        self._inputs = suite.inputs.records()

    @pytest.fixture
    def claim(self, request: pytest.FixtureRequest) -> Claim:
        """`claim.check(name=value, ...)` hands in the figures that the test measured."""
        claim: Claim = request.node.stash[CLAIM]
        return claim

    @pytest.fixture
    def inputs(self, request: pytest.FixtureRequest) -> InputSet:
        """Everything in fixtures/."""
        version: Variant | None = request.node.stash.get(VERSION, None)
        return version.inputs if version else self._suite.inputs

    @pytest.fixture
    def noise_floors(self) -> dict[str, float]:
        """The floors in expected/noise.toml, by unit."""
        return self._suite.expected.floors

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if test := item.stash.get(CLAIM_TEST, None):
            version = item.stash.get(VERSION, None)
            varied = version.conventions if version else None
            thorough = self._settings.robustness and not version
            item.stash[CLAIM] = Claim(self._pool, test.needs, varied, thorough=thorough)
            if self._replicates(test) and not test.expectation.table.replicates:
                assert self._suite.resources.sae
                release = self._suite.resources.sae.release
                raise NotApplicable(
                    f"It concerns the feature ids or exact figures of {release}, "
                    "which mean nothing in another dictionary."
                )
            self._pool.require(test.needs)

    def _replicates(self, test: ClaimTest) -> bool:
        return self._settings.sources.replicating and SAE in test.needs

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Has the last word, so that no skip or xfail mark can soften a verdict."""
        report = yield
        test = item.stash.get(CLAIM_TEST, None)
        if test is None or VERSION in item.stash or (call.when != "call" and call.excinfo is None):
            return report
        claim = item.stash.get(CLAIM, Claim(self._pool, test.needs))
        error = call.excinfo.value if call.excinfo else None
        result = self._result(test, claim, error)
        result = self._with_evidence(result, test, claim)

        # One JSON string, since xdist can send little else.
        vars(report)["claimsuite"] = Message(
            result=result, evidence=claim.evidence
        ).model_dump_json()
        needs_traceback = error is not None and not isinstance(error, InputError | Unavailable)
        self._set_outcome(item, report, result, keep_traceback=needs_traceback and report.failed)
        return report

    def _result(self, test: ClaimTest, claim: Claim, error: BaseException | None) -> ClaimResult:
        expected = test.expectation
        if isinstance(error, NotApplicable):
            return not_run(expected, str(error), required=False)
        if isinstance(error, Unavailable):
            required = self._settings.must_run(requested=not isinstance(error, NotRequested))
            # One worker may be short of memory while the others pass, which must not look green.
            required |= isinstance(error, OutOfRoom) and self._settings.require_all is None
            return not_run(expected, str(error), required=required)
        if error:
            return errored(
                expected, str(error) if isinstance(error, InputError) else first_line(error)
            )
        if self._replicates(test):
            return judge_replication(expected, claim.measured, self._settings.sources.sae.name)
        return judge(expected, claim.measured, claim.alternatives)

    def _with_evidence(self, result: ClaimResult, test: ClaimTest, claim: Claim) -> ClaimResult:
        evidence = claim.evidence
        # Also for a claim that broke: its model's fingerprint may tell why.
        for name in test.needs if result.verdict != "not_run" else ():
            evidence.add(self._pool.loaded.get(name, Evidence()))
        result.tables, result.exhibits = sorted(evidence.tables), claim.exhibits
        result.ties, result.experiments = evidence.ties, sorted(evidence.experiments)
        result.charts = claim.charts if result.figures else []
        result.resources = sorted(
            evidence.resources, key=lambda name: (name not in test.needs, name)
        )
        result = against_baseline(result, self._baseline, evidence.resources, self._inputs)
        if result.baseline == "drifted" and not self._settings.update_baseline:
            result.outcome = "failed"
        return result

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
        rerun = self._settings.rerun_command(result.id, heavy=item.stash[CLAIM_TEST].heavy)
        if keep_traceback:
            report.sections.append(("Re-run", rerun))
        elif result.outcome == "failed":
            report.outcome = "failed"
            lines = [*reason.splitlines(), *map(describe_move, result.moved)]
            status = result.verdict + (", drifted" if result.baseline == "drifted" else "")
            report.longrepr = "\n".join([*lines, "", f"{result.id}: {status}", f"Re-run: {rerun}"])
        elif result.outcome == "skipped":
            report.outcome = "skipped"
            report.longrepr = (str(item.path), (item.location[1] or 0) + 1, reason)
        elif result.outcome == "xfailed":
            report.outcome, report.longrepr = "skipped", reason
            report.wasxfail = f"{result.verdict}: {reason.splitlines()[0]}"
        else:
            report.outcome, report.longrepr = "passed", None
