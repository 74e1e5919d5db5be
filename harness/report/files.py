"""A report folder."""

from pathlib import Path

from ..errors import InputError
from ..verdicts.record import Record, read_record
from ..verdicts.storage import check_writable, write_files
from .render import render_html, render_markdown
from .spreadsheet import render_csv

RESULTS, HTML, MARKDOWN, CSV = "results.json", "report.html", "report.md", "results.csv"


def prepare_folder(folder: Path) -> None:
    check_writable("report", folder, [RESULTS, HTML, MARKDOWN, CSV])
    if (folder / RESULTS).exists():
        try:
            read_record(folder / RESULTS)
        except InputError as error:
            remedy = "It is left as it is: move it away, or pass --report-dir."
            raise InputError(f"{error}. {remedy}") from error


def write_report(record: Record, folder: Path, *, with_record: bool = True) -> None:
    texts = {HTML: render_html(record), MARKDOWN: render_markdown(record), CSV: render_csv(record)}
    if with_record:
        texts[RESULTS] = record.model_dump_json(indent=1) + "\n"
    write_files("report", folder, texts)
