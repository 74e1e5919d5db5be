"""The inputs in fixtures/. The suite gives their shape; the harness cares where each came from."""

from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import ConfigDict

from ..datafiles import Table, Text, read_toml, toml_files, validate
from ..errors import InputError
from .record import InputRecord, Provenance

RESOURCES_FILE, VARIATIONS_FILE = "resources.toml", "variations.toml"


class Input(Table):
    """One choice that figures rest on. Subclasses add its value."""

    source: Provenance
    about: Text


class InputSet(Table):
    """A subclass has one `Input` field for each top-level table in fixtures/."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))
    MODELS: ClassVar[tuple[str, ...]] = ()  # those that resources.toml must list

    def records(self) -> dict[str, InputRecord]:
        dumped = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        return {
            name: InputRecord(source=fields.pop("source"), about=fields.pop("about"), value=fields)
            for name, fields in dumped.items()
        }


Inputs = TypeVar("Inputs", bound=InputSet)


def load_inputs(schema: type[Inputs], folder: Path) -> Inputs:
    tables: dict[str, Any] = {}
    files: dict[str, Path] = {}
    for path in toml_files(folder):
        if path in (folder / RESOURCES_FILE, folder / VARIATIONS_FILE):
            continue
        for name, table in read_toml(path).items():
            if name in files:
                raise InputError(f"{path}: {name}: duplicate id, also in {files[name]}")
            tables[name], files[name] = table, path
    return validate(schema, tables, lambda name: files.get(name, folder))
