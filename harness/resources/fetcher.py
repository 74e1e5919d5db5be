"""Brings a run's resources to this process, each at most once."""

from pathlib import Path

from ..fingerprints import Stage
from ..verdicts.record import Resource
from .corpus import Corpus, FolderCorpus, HubCorpus
from .once import OnceCache
from .sae_cache import SaeCache
from .sources import Sources
from .spec import CORPUS, Resources


class Fetcher:
    """Every method raises Unavailable if its resource can't be had."""

    def __init__(self, resources: Resources, sources: Sources) -> None:
        self._resources = resources
        self._sources = sources
        self._once = OnceCache()
        self.saes = SaeCache(sources.sae, sources.device)

    def require(self, name: str) -> None:
        """Fetch a model or the corpus. An SAE waits until its layer is known."""
        if name == CORPUS:
            self.corpus()
        elif name in self._sources.models:
            self.model_folder(name)

    def model_folder(self, name: str) -> Path:
        source = self._sources.models[name]
        if isinstance(source, Path):
            return source
        return self._once(source, lambda: source.fetch(name))

    def corpus(self) -> Corpus:
        if self._sources.corpus:
            return FolderCorpus(self._sources.corpus)
        declared = self._resources.corpus
        assert declared
        return self._once(CORPUS, lambda: HubCorpus.find(declared.dataset))

    def corpus_resource(self) -> Resource:
        """What the record says about the corpus."""
        assert self._resources.corpus
        corpus = self.corpus()
        return Resource(
            source=str(self._sources.corpus or self._resources.corpus.dataset),
            revision=corpus.commit if isinstance(corpus, HubCorpus) else None,
            substitute=self._sources.corpus is not None,
            fingerprint=[Stage(name="documents", text=corpus.edition)],
        )
