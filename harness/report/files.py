"""Writes a report folder, so that no reader ever finds half a file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..verdicts.record import Record
from .render import render_html, render_markdown

RESULTS, HTML, MARKDOWN = "results.json", "report.html", "report.md"


def prepare_folder(folder: Path) -> None:
    """Finds out now, not after the run, that a folder can't take the report."""
    with _staging(folder):
        for name in (RESULTS, HTML, MARKDOWN):
            if (folder / name).is_dir():
                raise InputError(f"can't write the report: {folder / name} is a folder")


def write_report(record: Record, folder: Path, *, with_record: bool = True) -> None:
    """No file is replaced until all of them have been written in full."""
    texts = {HTML: render_html(record), MARKDOWN: render_markdown(record)}
    if with_record:
        texts[RESULTS] = record.model_dump_json(indent=1) + "\n"
    with _staging(folder) as staging:
        for name, text in texts.items():
            (staging / name).write_text(text, encoding="utf-8")
        for name in texts:
            (staging / name).replace(folder / name)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
            yield Path(staging)
    except OSError as error:
        raise InputError(f"can't write the report to {folder}: {error.strerror}") from error
