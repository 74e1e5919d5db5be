"""Readings: the ways to settle a point that a paper leaves open, where they can all be listed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from ..datafiles import as_toml
from ..errors import InputError
from .inputs import InputSet
from .record import InputRecord

MOST_COMBINATIONS = 64


@dataclass(frozen=True)
class Reading:
    """Other values for some keys. `adopt` says which lines of fixtures/ would make them usual."""

    changes: dict[str, dict[str, Any]]
    label: str
    adopt: str
    excuses: bool


def check_readings(inputs: InputSet, files: Mapping[str, Path], folder: Path) -> None:
    for name, record in inputs.records().items():
        path = files.get(name, folder)
        for key, values in record.readings.items():
            if not 2 <= len(values) <= MOST_COMBINATIONS:
                problem = f"should list from 2 to {MOST_COMBINATIONS} values"
                raise InputError(f"{path}: {name}.readings.{key}: {problem}")
            for value in values:
                inputs.changed({name: {key: value}}, path, "readings of ")
            if record.value.get(key) not in values:
                problem = f"should include the value in use, {as_toml(record.value.get(key))}"
                raise InputError(f"{path}: {name}.readings.{key}: {problem}")


def count_combinations(names: Iterable[str], inputs: Mapping[str, InputRecord]) -> int:
    return math.prod(len(values) for name in names for values in inputs[name].readings.values())


def other_readings(names: Iterable[str], inputs: Mapping[str, InputRecord]) -> list[Reading]:
    """Every combination of these inputs' readings but the one in use, fewest changes first."""
    points = [
        [(name, key, value) for value in values]
        for name in sorted(names)
        for key, values in inputs[name].readings.items()
    ]
    departures = [
        [(name, key, value) for name, key, value in chosen if value != inputs[name].value[key]]
        for chosen in product(*points)
    ]
    return [_reading(own, inputs) for own in sorted(departures, key=len) if own]


def _reading(departures: list[tuple[str, str, Any]], inputs: Mapping[str, InputRecord]) -> Reading:
    changes: dict[str, dict[str, Any]] = {}
    labels, edits = [], []
    for name, key, value in departures:
        changes.setdefault(name, {})[key] = value
        line = f"{key} = {as_toml(value)}"
        labels.append(f"{name}.{line}")
        edits.append(f"{line} under [{name}] in {inputs[name].file or 'fixtures/'}")
    excuses = all(inputs[name].source == "assumed" for name in changes)
    return Reading(changes, " and ".join(labels), f"set {', and '.join(edits)}", excuses)
