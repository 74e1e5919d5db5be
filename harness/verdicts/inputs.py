"""The inputs in fixtures/. The suite gives their shape; the harness cares where each came from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from ..datafiles import Table, Text, read_toml, toml_files, validate
from ..errors import InputError, did_you_mean
from .record import InputRecord, Provenance

RESOURCES_FILE, VARIATIONS_FILE = "resources.toml", "variations.toml"

Changes = Mapping[str, Mapping[str, Any]]  # new values for some keys of some inputs

_watchers: list[set[str]] = []  # one for each `inputs_read` block that is under way


@contextmanager
def inputs_read() -> Iterator[set[str]]:
    """Gathers the names of the inputs that are read inside the block."""
    _watchers.append(set())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def note_read(*names: str) -> None:
    """Also for an experiment that read them in an earlier test, and is not run again."""
    for watcher in _watchers:
        watcher.update(names)


class Input(Table):
    """One choice that figures rest on: a table in fixtures/. A subclass adds its keys.

    `source` says whether the paper printed it, a measurement recovered it, or it is assumed.
    `readings` lists every admissible value of some keys, as in `readings.layer = [8, 9]`.
    """

    source: Provenance
    about: Text
    readings: dict[str, tuple[Any, ...]] = Field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(self.model_dump_json(exclude={"readings"}))


class InputSet(Table):
    """The shape of fixtures/. A subclass has one `Input` field for each top-level table.

    The table `[name-lists]` is the field `name_lists`.
    """

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))
    MODELS: ClassVar[tuple[str, ...]] = ()  # those that the suite must declare

    if not TYPE_CHECKING:  # or mypy would accept any misspelt input

        def __getattribute__(self, name: str) -> Any:
            value = super().__getattribute__(name)
            if isinstance(value, Input) and name in type(self).model_fields:
                note_read(type(self).model_fields[name].alias)
            return value

    def contests(self) -> Iterator[tuple[str, Mapping[str, str]]]:
        """Each group of words that are scored against each other, with the name of its input.

        With this, a word from --inputs that can't be scored is named before anything runs.
        """
        return iter(())

    def records(self) -> dict[str, InputRecord]:
        dumped = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        return {
            name: InputRecord(
                source=keys.pop("source"),
                about=keys.pop("about"),
                readings=keys.pop("readings"),
                value=keys,
            )
            for name, keys in dumped.items()
        }

    def changed(self, changes: Changes, path: Path, place: str = "") -> Self:
        """Each changed input is checked on its own: a drawn list need not hold what others name."""
        fields = {str(field.alias): name for name, field in type(self).model_fields.items()}
        replaced = {}
        for name, keys in changes.items():
            if name not in fields:
                hint = did_you_mean(name, fields)
                raise InputError(f"{path}: {place}{name}: fixtures/ has no such input{hint}")
            usual = getattr(self, fields[name])
            data = usual.model_dump(exclude_none=True) | dict(keys)
            replaced[fields[name]] = checked(type(usual), data, path, place + name)
        return self.model_copy(update=replaced)


class _FreeTable(BaseModel):
    """Any keys, as attributes. Lists become tuples, so that experiments can take them."""

    model_config = ConfigDict(extra="allow", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _freezes(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {key: item if key == "readings" else _frozen(item) for key, item in table.items()}

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class _FreeInput(_FreeTable, Input):
    model_config = ConfigDict(extra="allow")


def _frozen(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return _FreeTable.model_validate(value) if isinstance(value, dict) else value


def checked(schema: Any, data: Mapping[str, Any], path: Path, place: str) -> Any:
    return validate(dict[str, schema], {place: data}, lambda _: path)[place]


def load_inputs(schema: type[InputSet] | None, folder: Path) -> tuple[InputSet, dict[str, Path]]:
    """The inputs, and the file of each. Without a schema, an input may have any keys."""
    tables: dict[str, Any] = {}
    files: dict[str, Path] = {}
    for path in toml_files(folder):
        if path in (folder / RESOURCES_FILE, folder / VARIATIONS_FILE):
            continue
        for name, table in read_toml(path).items():
            if name in files:
                raise InputError(f"{path}: {name}: duplicate id, also in {files[name]}")
            tables[name], files[name] = table, path
    schema = schema or _free_schema(files)
    return validate(schema, tables, lambda name: files.get(name, folder)), files


def _free_schema(files: Mapping[str, Path]) -> type[InputSet]:
    fields: dict[str, Any] = {}
    for name, path in files.items():
        field = name.replace("-", "_")
        if not field.isidentifier() or field.startswith("_") or hasattr(InputSet, field):
            raise InputError(
                f"{path}: {name}: choose another name for this input, such as my-words"
            )
        fields[field] = _FreeInput, Field(alias=name)
    return create_model("Inputs", __base__=InputSet, **fields)
