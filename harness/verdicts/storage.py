"""Reads and writes the suite's own JSON files, so that no reader ever finds half of one."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from ..datafiles import check_limits, read_text
from ..errors import InputError, shortened

Stored = TypeVar("Stored", bound=BaseModel)


def read_stored(schema: type[Stored], path: Path, most_bytes: int) -> Stored:
    """The default of the schema's `format` field is the newest format that can be read."""
    kind = f"claimsuite {schema.__name__.lower()}"
    try:
        data = from_json(read_text(path, most_bytes))
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    check_limits(data, path)
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{path}: not a {kind}: it has no format number")
    if version > schema.model_fields["format"].default:
        raise InputError(f"{path}: format {version} is newer than this claimsuite; upgrade it")
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        raise InputError(f"{path}: not a {kind}, or a damaged one: {shortened(cause)}") from error


def write_files(what: str, folder: Path, texts: dict[str, str]) -> None:
    """No file is replaced until all have been written in full. A link's target is replaced."""
    with ExitStack() as stack:
        drafts = {}
        for name, text in texts.items():
            target = (folder / name).resolve()
            drafts[target] = stack.enter_context(_staging(what, target.parent)) / name
            drafts[target].write_text(text, encoding="utf-8", errors="replace", newline="")
        for target, draft in drafts.items():
            draft.replace(target)


def check_writable(what: str, folder: Path, names: list[str]) -> None:
    """Finds out now, and not after the run."""
    for name in names:
        with _staging(what, (folder / name).resolve().parent):
            if (folder / name).is_dir():
                raise InputError(f"can't write the {what}: {folder / name} is a folder")


@contextmanager
def _staging(what: str, folder: Path) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
            yield Path(staging)
    except OSError as error:
        raise InputError(f"can't write the {what} to {folder}: {error.strerror}") from error
