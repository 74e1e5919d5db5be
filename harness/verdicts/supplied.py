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
        values = _values(name, table, inputs, path)
        before, after = (
            version.records()[name] for version in (inputs, inputs.changed({name: values}, path))
        )
        author = table.get("source") == AUTHOR
        ours = [key for key in before.value if key not in values]
        if author and values and ours and before.source == "assumed":
            raise InputError(
                f"{path}: {name}: the author's table needs {', '.join(ours)} too, or else "
                "our guess at that would count against the paper"
            )
        if author or after.value != before.value:
            # The readings cover a supplied value only if it is one of them.
            listed = all(
                after.value.get(key) in before.readings.get(key, [before.value.get(key)])
                for key in {*before.value, *after.value}
            )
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


def _values(name: str, table: object, inputs: InputSet, path: Path) -> dict[str, Any]:
    """A table that was pasted from fixtures/ has its `source` and `readings` too."""
    usual = inputs.model_dump(by_alias=True)
    if name not in usual:
        raise InputError(f"{path}: {name}: no such input{did_you_mean(name, usual)}")
    if not isinstance(table, dict):
        raise InputError(f"{path}: {name}: should be a table, which starts with the line [{name}]")
    if table.get("source", AUTHOR) not in (AUTHOR, *get_args(Provenance)):
        raise InputError(f'{path}: {name}.source: write source = "{AUTHOR}", or leave it out')
    for key in table:
        if key not in usual[name]:
            hint = did_you_mean(key, usual[name], cutoff=0.7)
            raise InputError(f"{path}: {name}.{key}: unknown key{hint}")
    return {key: item for key, item in table.items() if key not in ("source", "about", "readings")}
