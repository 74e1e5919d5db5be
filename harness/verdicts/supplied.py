"""`--inputs=FILE`: one's own values for some inputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from ..datafiles import validate
from ..errors import InputError, did_you_mean
from .inputs import InputSet
from .record import Provenance

AUTHOR = "author"


def supply(
    inputs: InputSet, tables: Mapping[str, Any], path: Path
) -> tuple[InputSet, dict[str, bool]]:
    """The inputs with the file's values in place, and for each of those whether it is the author's.

    The author's value counts as printed. Anyone else's is a guess, whatever it replaces. A table
    that only repeats what fixtures/ has changes nothing.
    """
    if not tables:
        raise InputError(f"{path}: it holds no input; `claimsuite inputs` prints them all")
    usual = inputs.model_dump(by_alias=True, exclude_none=True)
    merged, by_author = dict(usual), {}
    for name, table in tables.items():
        values = _values(name, table, usual, path)
        before, after = (
            version.records()[name] for version in (inputs, inputs.changed({name: values}, path))
        )
        author = table.get("source") == AUTHOR
        if author or after.value != before.value:
            listed = all(after.value[key] in own for key, own in before.readings.items())
            merged[name] = (
                usual[name]
                | values
                | {
                    "source": "printed" if author else "assumed",
                    "about": table.get("about", f"From {path.name}."),
                    "readings": before.readings if listed else {},
                }
            )
            by_author[name] = author
    return validate(type(inputs), merged, lambda _: path), by_author


def _values(name: str, table: object, usual: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """A table that was pasted from fixtures/ has its `source` and `readings` too."""
    if name not in usual:
        raise InputError(f"{path}: {name}: no such input{did_you_mean(name, usual)}")
    if not isinstance(table, dict):
        raise InputError(f"{path}: {name}: should be a table, which starts with the line [{name}]")
    if table.get("source", AUTHOR) not in (AUTHOR, *get_args(Provenance)):
        raise InputError(f'{path}: {name}.source: write source = "{AUTHOR}", or leave it out')
    for key in table.keys() - usual[name].keys():
        if hint := did_you_mean(key, usual[name], cutoff=0.7):
            raise InputError(f"{path}: {name}.{key}: unknown key{hint}")
    return {key: item for key, item in table.items() if key not in ("source", "about", "readings")}
