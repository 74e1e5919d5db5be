"""A suite's data, read and checked before anything is collected. It needs no pytest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .datafiles import load
from .errors import InputError
from .resources.spec import Resources
from .verdicts.cross_checks import recompute
from .verdicts.expectations import CROSS_CHECKS_FILE, Expectations, load_expectations
from .verdicts.inputs import RESOURCES_FILE, VARIATIONS_FILE, InputSet, load_inputs
from .verdicts.record import CrossCheck
from .verdicts.variations import Variation, load_variations


@dataclass(frozen=True)
class Suite:
    root: Path
    resources: Resources
    inputs: InputSet
    expected: Expectations
    variations: list[Variation]
    cross_checks: list[CrossCheck]

    @classmethod
    def load(cls, root: Path, schema: type[InputSet]) -> Self:
        resources_file = root / "fixtures" / RESOURCES_FILE
        resources = load(Resources, resources_file, {"root": root})
        for name in schema.MODELS:
            if name not in resources.models:
                raise InputError(f"{resources_file}: models.{name}: missing")
        inputs = load_inputs(schema, root / "fixtures")
        expected = load_expectations(root / "expected", inputs.records())
        varying, crossing = (
            root / "fixtures" / VARIATIONS_FILE,
            root / "expected" / CROSS_CHECKS_FILE,
        )
        variations = (
            load_variations(varying, inputs, list(expected.claims)) if varying.exists() else []
        )
        cross_checks = recompute(crossing, expected.claims) if crossing.exists() else []
        return cls(root, resources, inputs, expected, variations, cross_checks)
