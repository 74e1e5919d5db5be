"""The documents in one file of a corpus: plain text, JSON lines or parquet."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..errors import InputError, first_line
from .files import printable, refuse_lfs_pointer

JSON_LINES, PARQUET = (".jsonl", ".ndjson", ".json"), ".parquet"
ROW_FORMATS = (*JSON_LINES, PARQUET)
LARGEST_TEXT_FILE_MB, LARGEST_ROW_MB = 256, 32
TEXT = "text"


def read_documents(file: Path) -> Iterator[str]:
    """A document for each row if the file has rows, or else the whole file as one."""
    name, suffix = printable(file), file.suffix.lower()
    try:
        refuse_lfs_pointer(file)
        if suffix == PARQUET:
            yield from _parquet_rows(file, name)
        elif suffix in JSON_LINES:
            yield from _json_lines(file, name)
        else:
            _check_size(file.stat().st_size, LARGEST_TEXT_FILE_MB, name)
            yield _decoded(file.read_bytes(), name).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or first_line(error)}") from error


def _json_lines(file: Path, name: str) -> Iterator[str]:
    with file.open("rb") as stream:
        lines = iter(partial(stream.readline, int(LARGEST_ROW_MB * 1e6) + 1), b"")
        for number, line in enumerate(lines, start=1):
            place = f"{name}, line {number}"
            _check_size(len(line), LARGEST_ROW_MB, place)
            if not (text := _decoded(line, place).strip()):
                continue
            try:
                document = json.loads(text)[TEXT]
            except (KeyError, RecursionError, TypeError, ValueError):
                document = None
            if not isinstance(document, str):
                raise InputError(f'{place}: each line must be JSON of the form {{"{TEXT}": "..."}}')
            yield document


def _parquet_rows(file: Path, name: str) -> Iterator[str]:
    import pyarrow
    from pyarrow import parquet

    try:
        with file.open("rb") as stream:
            # Read on this thread alone: pyarrow's own can abort a process that exits beside them.
            table = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
            if TEXT not in (columns := table.schema_arrow.names):
                raise InputError(f'{name} has no column "{TEXT}", only {", ".join(columns[:20])}')
            for batch in table.iter_batches(256, columns=[TEXT], use_threads=False):
                for document in batch[TEXT].to_pylist():
                    if not isinstance(document, str | None):
                        raise InputError(f'{name}: the column "{TEXT}" does not hold text')
                    _check_size(len(document or ""), LARGEST_ROW_MB, f"{name}, a row")
                    yield document or ""
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"{name}: not a sound parquet file ({first_line(error)})") from error


def _decoded(data: bytes, place: str) -> str:
    # UTF-16 without its mark is valid UTF-8, with a NUL after each letter.
    if b"\0" in data:
        raise InputError(f"{place}: not UTF-8 text, as it holds NUL bytes; save it as UTF-8")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: not UTF-8 text; save it as UTF-8, uncompressed") from error


def _check_size(size: int, limit_mb: int, place: str) -> None:
    if size > limit_mb * 1e6:
        raise InputError(f"{place}: longer than the limit of {limit_mb} MB; split it up")
