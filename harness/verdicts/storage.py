"""Reads and writes the suite's own JSON files, so that no reader ever finds half of one."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ..datafiles import read_text
from ..errors import InputError

Stored = TypeVar("Stored", bound=BaseModel)


def read_stored(schema: type[Stored], path: Path) -> Stored:
    """The default of the schema's `format` field is the newest format that can be read."""
    kind = f"claimsuite {schema.__name__.lower()}"
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path}: not a {kind}: it has no format number")
    if version > schema.model_fields["format"].default:
        raise InputError(f"{path}: format {version} is newer than this claimsuite; upgrade it")
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        raise InputError(f"{path}: not a {kind}, or a damaged one: {cause}") from error


def write_files(what: str, folder: Path, texts: dict[str, str]) -> None:
    """No file is replaced until all of them have been written in full."""
    with _staging(what, folder) as staging:
        for name, text in texts.items():
            (staging / name).write_text(text, encoding="utf-8", newline="")
        for name in texts:
            (staging / name).replace(folder / name)


def check_writable(what: str, folder: Path, names: list[str]) -> None:
    """Finds out now, and not after the run."""
    with _staging(what, folder):
        for name in names:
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
