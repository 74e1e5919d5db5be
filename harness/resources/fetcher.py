"""Brings a run's resources to this process, each at most once."""

from pathlib import Path

from ..verdicts.record import Resource
from .corpus_sources import FolderCorpus, HubCorpus
from .hub import Snapshot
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
        self.saes = SaeCache(sources.sae, sources.device, sources.resolve)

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
        return self._once(source, lambda: source.fetch(name, self._sources.resolve))

    def corpus(self) -> FolderCorpus | HubCorpus:
        source = self._sources.corpus_source(self._resources)
        if isinstance(source, Path):
            return self._once(CORPUS, lambda: FolderCorpus(source))
        return self._once(
            CORPUS, lambda: HubCorpus(Snapshot(source, self._sources.resolve(source)))
        )

    def corpus_resource(self) -> Resource:
        """What the record says about the corpus."""
        assert self._resources.corpus
        source, corpus = self._sources.corpus_source(self._resources), self.corpus()
        name = str(source) if isinstance(source, Path) else source.id
        commit = corpus.commit if isinstance(corpus, HubCorpus) else None
        return Resource(
            source=name,
            revision=commit,
            substitute=name != self._resources.corpus.dataset,
            pin=commit and f"--corpus={name}@{commit}",
            fingerprint=corpus.fingerprint,
        )
