"""Gathers the verdicts and writes the record. It is the only process that writes."""

import signal
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from ..errors import InputError
from ..report.files import ReportFolder
from ..report.terminal import MOST_LISTED, closing
from ..suite import Suite
from ..verdicts.accepting import update_baseline
from ..verdicts.baseline import Baseline
from ..verdicts.diagnosis import diagnose
from ..verdicts.drift import Guard
from ..verdicts.evidence import Evidence
from ..verdicts.judge import errored, not_run
from ..verdicts.messages import Message, Receiver
from ..verdicts.outcome import conclude, is_green, outcome
from ..verdicts.record import ClaimResult, Record, RunRecord, SelfCheck, now
from ..verdicts.storage import check_writable
from ..versions.support import untested
from .collection import CLAIM_TEST, ClaimTest
from .environment import describe_environment
from .options import Settings
from .paths import selects_claims
from .unused import unused_sources

UNREACHED = "The run stopped before this claim. Run it again."


class Controller:
    def __init__(
        self, config: pytest.Config, suite: Suite, settings: Settings, baseline: Baseline
    ) -> None:
        if settings.policy.accepting:
            check_writable("baseline", settings.baseline.parent, [settings.baseline.name])
        self._started = now()
        self._folder = ReportFolder(settings.report_dir, self._started)
        self._baseline = baseline
        self._notices = [
            SelfCheck(name=title, ok=True, detail=detail, warning=True)
            for title, detail in untested().items()
        ]
        self._is_selection = selects_claims(config)
        self._suite = suite
        self._settings = settings
        self._selected: dict[str, ClaimTest] = {}
        self._messages: dict[str, Message] = {}
        self._receiver = Receiver()
        self._crashed = False
        self._summary = ["No claim ran, so no report was written."]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        """xdist's controller collects nothing. Ours must know which claims to expect."""
        session.perform_collect()
        if session.testsfailed:
            raise session.Interrupted(f"{session.testsfailed} error(s) during collection")
        tests = (item for item in session.items if CLAIM_TEST in item.stash)
        self._selected = {item.nodeid: item.stash[CLAIM_TEST] for item in tests}
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node = report.nodeid
        if node not in self._selected:
            node = node.rpartition("@")[0]  # a crash report names the test's xdist group too
        test = self._selected.get(node)
        if test and hasattr(report, "claimsuite"):
            # pytest keeps every report, so the text is taken out of it.
            message = self._messages[node] = self._receiver.unpack(vars(report).pop("claimsuite"))
            under_way = len(self._messages) < len(self._selected)
            if under_way and not self._folder.written and message.result.is_news:
                # From here on a kill leaves this run's report, and not an older one that is green.
                with suppress(InputError):
                    self._folder.write(self._record())
        elif test and report.failed and node not in self._messages:  # xdist's, for a dead worker
            self._messages[node] = self._instead(
                test, errored(test.expectation, report.longreprtext)
            )
            self._crashed = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        with _uninterrupted():
            green = bool(self._messages) and self._finish(self._record())
        if not green and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # to come after pytest's own list of failures
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        failed = terminalreporter.stats.get("failed", [])
        drifted = {node for node, own in self._messages.items() if own.result.baseline == "drifted"}
        if failed and len(drifted) > MOST_LISTED:  # one diagnosis stands for them all
            terminalreporter.stats["failed"] = [r for r in failed if r.nodeid not in drifted]
        with _uninterrupted():
            yield
            if failed:
                terminalreporter.stats["failed"] = failed
            terminalreporter.section("verdicts")
            for line in self._summary:
                terminalreporter.write_line(line)

    def _finish(self, record: Record) -> bool:
        self._summary = self._update_baseline(record) if self._settings.policy.accepting else []
        try:
            where = self._folder.finish(record)
        except InputError as error:
            self._summary += [*closing(record), "", str(error)]
            return False
        self._summary += [*closing(record), "", where]
        return is_green(record, self._settings.policy)

    def _update_baseline(self, record: Record) -> list[str]:
        settings = self._settings
        try:
            changes = update_baseline(
                record, settings.baseline, pinned=settings.pinned, selection=self._is_selection
            )
        except InputError as error:
            for claim in record.claims:
                claim.outcome = outcome(claim, replace(settings.policy, accepting=False))
            return [str(error), ""]
        record.baseline_updated = True
        return [*changes, ""]

    def _record(self) -> Record:
        suite, settings, evidence = self._suite, self._settings, Evidence()
        messages = {
            test.expectation.id: self._messages.get(node)
            or self._instead(test, not_run(test.expectation, UNREACHED))
            for node, test in self._selected.items()
        }
        claims = []
        for claim_id in dict.fromkeys([*filter(messages.get, suite.expected.claims), *messages]):
            claims.append(messages[claim_id].result)
            evidence.add_for(claims[-1], messages[claim_id].evidence)

        protected = any(move.protected for claim in claims for move in claim.moved)
        gone = self._baseline.gone(suite.expected.claims)
        accept = settings.commands.accept(
            elsewhere=protected or (settings.packaged and settings.pinned), whole=bool(gone)
        )
        run = RunRecord(status="complete", started=self._started, accept=accept)
        if self._crashed or len(self._messages) < len(self._selected):
            run.status = "incomplete"
        elif not suite.expected.claims.keys() <= messages.keys():
            run.status = "partial"
        if run.status != "incomplete" and settings.policy.require_all is not False:
            for check in unused_sources(settings.sources.named, claims):
                evidence.add_check(check)
        used = {name for claim in claims for name in claim.rests_on}
        record = Record(
            title=suite.title,
            run=run,
            environment=describe_environment(suite.root, settings.sources, evidence.resources),
            papers=suite.expected.paper_records(),
            checks=[check for _, check in sorted(evidence.checks.items())] + self._notices,
            claims=claims,
            inputs={k: v for k, v in suite.records.items() if k in used or v.supplied},
            experiments=dict(sorted(evidence.experiments.items())),
            cross_checks=suite.cross_checks,
            tables=dict(sorted(evidence.tables.items())),
            gone=gone,
        )
        guard = Guard(self._baseline, evidence.resources, suite.records, settings.pinned)
        record.diagnosis = diagnose(record, guard)
        return record

    def _instead(self, test: ClaimTest, result: ClaimResult) -> Message:
        """For a claim that sent no result."""
        result.needs = list(test.needs)
        result.rerun = self._settings.commands.rerun(result.id, heavy=test.heavy)
        return Message(result=conclude(result, None, self._settings.policy), evidence=Evidence())


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """The last few seconds are allowed to finish, so that the files and the summary agree."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
