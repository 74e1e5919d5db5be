"""The suite's data, read and checked before anything is collected."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import pytest
from pydantic import StrictBool

from ..datafiles import Number, Table, Text, load
from ..errors import InputError
from ..inference.weights import HubModel, Repo
from ..verdicts.expectations import Expectations, load_expectations
from ..verdicts.inputs import RESOURCES_FILE, InputSet, load_inputs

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

    @classmethod
    def load(cls, root: Path, schema: type[InputSet]) -> Self:
        resources_file = root / "fixtures" / RESOURCES_FILE
        resources = load(Resources, resources_file)
        for name in schema.MODELS:
            if name not in resources.models:
                raise InputError(f"{resources_file}: models.{name}: missing")
        inputs = load_inputs(schema, root / "fixtures")
        return cls(root, resources, inputs, load_expectations(root / "expected", inputs.records()))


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
