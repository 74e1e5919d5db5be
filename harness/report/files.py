"""A report folder."""

from pathlib import Path

from ..datafiles import read_text
from ..errors import InputError
from ..verdicts.record import Record, read_record
from ..verdicts.storage import check_writable, write_files
from .render import render_html, render_markdown
from .spreadsheet import render_csv

RESULTS, HTML, MARKDOWN, CSV = "results.json", "report.html", "report.md", "results.csv"
STALE, LAST_FINISHED = "STALE.txt", "last-finished.json"


class ReportFolder:
    """Where one run writes. Until it has, a note there says that the report is an older run's."""

    def __init__(self, path: Path, started: str) -> None:
        check_writable("report", path, [RESULTS, HTML, MARKDOWN, CSV])
        self.written = False
        self._path = path
        self._older = self._read_older() if (path / RESULTS).exists() else None
        if self._older:
            note = (
                f"The report here is of the run that started at {self._older.run.started}. "
                f"A later run, which started at {started}, has not replaced it: that run is still "
                "going, was stopped, or measured nothing.\n"
            )
            write_files("report", path, {STALE: note})

    def write(self, record: Record) -> None:
        """An incomplete run keeps the record of the last one that finished beside its own."""
        incomplete, older = record.run.status == "incomplete", self._older
        if incomplete and not self.written and older and older.run.status != "incomplete":
            write_files("report", self._path, {LAST_FINISHED: read_text(self._path / RESULTS)})
        write_report(record, self._path)
        self.written = True
        for name in [STALE] if incomplete else [STALE, LAST_FINISHED]:
            (self._path / name).unlink(missing_ok=True)

    def finish(self, record: Record) -> str:
        """Says where the report is. A run that found out nothing replaces none that did."""
        older, page = self._older, self._path / HTML
        if older and older.has_measurements and not any(claim.is_news for claim in record.claims):
            return f"The last report, of the run at {older.run.started}, was left as it is: {page}"
        self.write(record)
        return f"Report: {page}"

    def _read_older(self) -> Record:
        try:
            return read_record(self._path / RESULTS)
        except InputError as error:
            remedy = "It is left as it is: move it away, or pass --report-dir."
            raise InputError(f"{error}. {remedy}") from error


def write_report(record: Record, folder: Path, *, with_record: bool = True) -> None:
    texts = {RESULTS: record.model_dump_json(indent=1) + "\n"} if with_record else {}
    texts |= {HTML: render_html(record), MARKDOWN: render_markdown(record), CSV: render_csv(record)}
    write_files("report", folder, texts)
