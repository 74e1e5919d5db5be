"""The suite's data, read and checked before anything is collected."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import pytest
from pydantic import StrictBool

from ..datafiles import Number, Table, Text, load
from ..errors import InputError
from ..inference.weights import HubModel, Repo
from ..verdicts.cross_checks import recompute
from ..verdicts.expectations import CROSS_CHECKS_FILE, Expectations, load_expectations
from ..verdicts.inputs import RESOURCES_FILE, VARIATIONS_FILE, InputSet, load_inputs
from ..verdicts.record import CrossCheck
from ..verdicts.variations import Variation, load_variations

CORPUS, SAE = "corpus", "sae"


class ModelEntry(Table):
    repo: Repo
    revision: Text
    download_gb: Number
    processed: StrictBool = False
    heavy: StrictBool = False
    gpu_dtype: Literal["float32", "float16"] = "float32"

    @property
    def source(self) -> HubModel:
        return HubModel(self.repo, self.revision)


class CorpusEntry(Table):
    dataset: Repo


class SaeEntry(Table):
    """The papers' release. `model` is SAELens's name for the model that it reads."""

    release: Text
    model: Text
    download_gb: Number


class Resources(Table):
    models: dict[str, ModelEntry]
    corpus: CorpusEntry
    sae: SaeEntry

    @property
    def names(self) -> list[str]:
        return [*self.models, SAE, CORPUS]

    def is_heavy(self, name: str) -> bool:
        return name == CORPUS or (name in self.models and self.models[name].heavy)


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
        resources = load(Resources, resources_file)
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


def claims_folder(config: pytest.Config) -> Path:
    return (config.rootpath / "claims").resolve()


def reaches_claims(config: pytest.Config) -> bool:
    folder = claims_folder(config)
    return covers_claims(config) or any(path.is_relative_to(folder) for path in _paths(config))


def covers_claims(config: pytest.Config) -> bool:
    return any(claims_folder(config).is_relative_to(path) for path in _paths(config))


def _paths(config: pytest.Config) -> list[Path]:
    start = config.invocation_params.dir
    return [(start / argument.partition("::")[0]).resolve() for argument in config.args]
