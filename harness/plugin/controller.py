"""Gathers the verdicts and writes the record. It is the only process that writes."""

from collections.abc import Generator
from datetime import UTC, datetime

import pytest

from ..errors import InputError
from ..report.files import prepare_folder, write_report
from ..suite import Suite
from ..verdicts.accepting import update_baseline
from ..verdicts.baseline import Baseline
from ..verdicts.diagnosis import diagnose
from ..verdicts.evidence import Evidence, Message
from ..verdicts.judge import errored, not_run
from ..verdicts.record import ClaimResult, PaperRecord, Record, RunRecord
from ..verdicts.storage import check_writable
from . import terminal
from .collection import CLAIM_TEST, ClaimTest
from .environment import describe_environment
from .options import Settings, accept_command


class Controller:
    def __init__(
        self, config: pytest.Config, suite: Suite, settings: Settings, baseline: Baseline
    ) -> None:
        prepare_folder(settings.report_dir)
        if settings.update_baseline:
            check_writable("baseline", settings.baseline.parent, [settings.baseline.name])
        self._baseline = baseline
        self._config = config
        self._suite = suite
        self._settings = settings
        self._started = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._selected: dict[str, ClaimTest] = {}
        self._results: dict[str, ClaimResult] = {}
        self._evidence = Evidence()
        self._crashed = False
        self._summary = ["No claim ran, so no report was written."]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        """xdist's controller collects nothing. Ours must know which claims to expect."""
        session.perform_collect()
        if session.testsfailed:
            raise session.Interrupted(f"{session.testsfailed} error(s) during collection")
        return True

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = {
            item.nodeid: item.stash[CLAIM_TEST]
            for item in session.items
            if CLAIM_TEST in item.stash
        }

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node = report.nodeid
        if node not in self._selected:
            node = node.rpartition("@")[0]  # a crash report names the test's xdist group too
        test = self._selected.get(node)
        if test and hasattr(report, "claimsuite"):
            message = Message.model_validate_json(report.claimsuite)
            self._results[node] = message.result
            self._evidence.add(message.evidence)
        elif test and report.failed:  # made up by xdist for a worker that died
            self._results[node] = errored(test.expectation, report.longreprtext)
            self._crashed = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        green = False
        if self._results:
            record = self._record()
            record.diagnosis = diagnose(record, self._baseline)
            self._summary = self._update_baseline(record) if self._settings.update_baseline else []
            try:
                write_report(record, self._settings.report_dir)
                self._summary += terminal.closing(record, self._settings.report_dir)
                refused = self._settings.update_baseline and not record.baseline_updated
                green = not record.problems and not refused
            except InputError as error:
                self._summary.append(str(error))
        if not green and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # to come after pytest's own list of failures
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        failed = terminalreporter.stats.get("failed", [])
        drifted = {node for node, result in self._results.items() if result.baseline == "drifted"}
        if failed and len(drifted) > terminal.MOST_LISTED:  # one diagnosis stands for them all
            terminalreporter.stats["failed"] = [r for r in failed if r.nodeid not in drifted]
        yield
        if failed:
            terminalreporter.stats["failed"] = failed
        terminalreporter.section("verdicts")
        self._say(self._summary)

    def _update_baseline(self, record: Record) -> list[str]:
        try:
            changes = update_baseline(record, self._settings.baseline)
        except InputError as error:
            for claim in record.drifted:
                claim.outcome = "failed"
            return [str(error), ""]
        record.baseline_updated = True
        return [*changes, ""]

    def _say(self, lines: list[str]) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            for line in lines:
                reporter.write_line(line)

    def _record(self) -> Record:
        expected = self._suite.expected
        results = {test.expectation.id: self._result(node) for node, test in self._selected.items()}
        claims = [results[claim_id] for claim_id in expected.claims if claim_id in results]
        used = {name for claim in claims for name in claim.rests_on}
        run = RunRecord(
            status="complete", started=self._started, accept=accept_command(self._config)
        )
        if self._crashed or len(self._results) < len(self._selected):
            run.status = "incomplete"
        elif len(claims) < len(expected.claims):
            run.status = "partial"
        return Record(
            run=run,
            environment=describe_environment(
                self._suite.root, self._settings.sources, self._evidence.resources
            ),
            papers={
                name: PaperRecord(
                    title=paper.title,
                    findings=paper.findings,
                    claims_in_suite=sum(claim.paper == name for claim in expected.claims.values()),
                )
                for name, paper in expected.papers.items()
            },
            checks=[check for _, check in sorted(self._evidence.checks.items())],
            claims=claims,
            inputs={k: v for k, v in self._suite.inputs.records().items() if k in used},
            experiments=dict(sorted(self._evidence.experiments.items())),
            cross_checks=self._suite.cross_checks,
            tables=dict(sorted(self._evidence.tables.items())),
        )

    def _result(self, node: str) -> ClaimResult:
        test = self._selected[node]
        unreached = "The run stopped before this claim. Run it again."
        result = self._results.get(node) or not_run(test.expectation, unreached, required=False)
        result.needs = list(test.needs)
        result.rerun = self._settings.rerun_command(result.id, heavy=test.heavy)
        return result
