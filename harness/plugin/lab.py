"""One process's models, corpus and finished experiments."""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..errors import NotRequested
from ..inference import devices
from ..inference.corpus import Corpus, FolderCorpus, HubCorpus
from ..inference.runner import Runner
from ..inference.weights import HubModel, sha256, weight_files
from ..verdicts.record import Resource, SelfCheck
from .evidence import Evidence, tables_of
from .memo import Memo
from .options import Settings
from .shelf import Shelf
from .suite import CORPUS, Resources

if TYPE_CHECKING:
    from ..inference.model import Model

T = TypeVar("T")

# As a share of the largest value. Batching gives about 1e-6; a wrong edit, 1e-2 or more.
ENGINE_TOLERANCE = 5e-5
# Peak memory while loading and running, in multiples of the float32 weight file.
PROCESSED_MEMORY, UNPROCESSED_MEMORY = 4.0, 1.5


class Lab:
    def __init__(self, resources: Resources, settings: Settings, workers: int) -> None:
        self._resources = resources
        self._settings = settings
        self._workers = workers
        self.replicating = settings.replicating
        self._once = Memo()
        self.shelf = Shelf(settings.sae, settings.device)

    def require(self, names: Sequence[str]) -> None:
        """Fetch all that a claim needs before it measures anything, or raise Unavailable."""
        if not self._settings.requested.issuperset(names):
            raise NotRequested("A larger model or the corpus is needed. Pass --heavy.")
        for name in names:
            if name == CORPUS:
                self._corpus()
            elif name in self._resources.models:  # an SAE waits until its layer is known
                self._folder(name)

    def run(
        self, resource: str, title: str, experiment: Callable[..., T], *args: Hashable
    ) -> tuple[T, Evidence]:
        """Call `experiment` with a runner (or the corpus) and `args`, once in this process."""
        perform = self._on_corpus if resource == CORPUS else self._on_model
        return self._once(
            (resource, title, experiment, args),
            lambda: perform(resource, f"{resource} {title}", lambda on: experiment(on, *args)),
        )

    def _corpus(self) -> Corpus:
        if self._settings.corpus:
            return FolderCorpus(self._settings.corpus)
        return self._once(CORPUS, lambda: HubCorpus.find(self._resources.corpus.dataset))

    def _on_corpus(self, name: str, title: str, call: Callable[[Corpus], T]) -> tuple[T, Evidence]:
        corpus = self._corpus()
        result = call(corpus)
        resource = Resource(
            source=str(self._settings.corpus or self._resources.corpus.dataset),
            revision=corpus.commit if isinstance(corpus, HubCorpus) else None,
            substitute=self._settings.corpus is not None,
        )
        return result, Evidence(tables=tables_of(title, result), resources={name: resource})

    def _folder(self, name: str) -> Path:
        source = self._settings.models[name]
        if isinstance(source, Path):
            return source
        return self._once(source, lambda: source.fetch(name))

    def _on_model(self, name: str, title: str, call: Callable[[Runner], T]) -> tuple[T, Evidence]:
        if self._resources.is_heavy(name):
            model, resource = self._load(name)  # for this experiment alone
        else:
            model, resource = self._once(("model", name), lambda: self._load(name))
        runner = Runner(model, resource.engine or self._settings.engine, label=title)
        result = call(runner)
        evidence = Evidence(tables=tables_of(title, result), resources={name: resource})
        if runner.engine_gaps:
            gap = max(runner.engine_gaps)
            evidence.checks[title] = SelfCheck(
                name=f"engines agree on {title}",
                ok=gap <= ENGINE_TOLERANCE,
                detail=f"largest relative difference {gap:.1e} over {len(runner.engine_gaps)} "
                f"repeated runs, limit {ENGINE_TOLERANCE}",
            )
        return result, evidence

    def _load(self, name: str) -> tuple[Model, Resource]:
        from ..inference.model import Model

        entry, source = self._resources.models[name], self._settings.models[name]
        device, folder = self._settings.device, self._folder(name)
        dtype = entry.gpu_dtype if device.gpu else "float32"
        files = weight_files(folder)

        gc.collect()  # the last heavy model is full of reference cycles
        factor = PROCESSED_MEMORY if entry.processed else UNPROCESSED_MEMORY
        size = sum(file.stat().st_size for file in files) * (0.5 if dtype == "float16" else 1)
        devices.require_memory(name, factor * size, device)
        self._once("threads", lambda: devices.share_threads(self._workers))

        model = Model(folder, device=device.name, dtype=dtype, processed=entry.processed)
        return model, Resource(
            source=str(source),
            revision=folder.name if isinstance(source, HubModel) else None,
            substitute=source != entry.source,
            sha256={file.name: sha256(file) for file in files},
            dtype=dtype,
            processed=entry.processed,
            # In half precision the shape of a batch could decide a near-tie.
            engine="reference" if dtype == "float16" else self._settings.engine,
            tf32=devices.tf32_enabled(),
        )
