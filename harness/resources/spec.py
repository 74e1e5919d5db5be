"""fixtures/resources.toml: the models, the SAE release and the corpus that a suite declares."""

from typing import Literal

from pydantic import StrictBool

from ..datafiles import Number, Table, Text
from .weights import HubModel, Repo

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
