"""One process's models, corpus and finished experiments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TypeVar

from ..errors import NotRequested
from ..inference.caching import Memory
from ..inference.conventions import Conventions
from ..inference.runner import Runner
from ..verdicts.evidence import Evidence, tables_of
from ..verdicts.record import Asked, SelfCheck
from .corpus import Corpus
from .fetcher import Fetcher
from .loading import Loaded, import_libraries, load_model
from .once import OnceCache
from .sources import Sources
from .spec import CORPUS, Resources

T = TypeVar("T")

# As a share of the largest value. Batching gives about 1e-6; a wrong edit, 1e-2 or more.
ENGINE_TOLERANCE = 5e-5


class ResourcePool:
    """`loaded` has the source, fingerprint and self-checks of each model that has been loaded."""

    def __init__(
        self, resources: Resources, sources: Sources, logit_floor: float, workers: int
    ) -> None:
        self.loaded: dict[str, Evidence] = {}
        self._resources = resources
        self._logit_floor = logit_floor
        self._sources = sources
        self._workers = workers
        self.replicating = sources.replicating
        self._once = OnceCache()
        self._memories: dict[tuple[str, bool], Memory] = defaultdict(dict)
        self._fetcher = Fetcher(resources, sources)
        self.saes = self._fetcher.saes

    def require(self, names: Sequence[str]) -> None:
        """Fetch all that a claim needs before it measures anything, or raise Unavailable."""
        if not self._sources.requested.issuperset(names):
            raise NotRequested("A larger model or the corpus is needed. Pass --heavy.")
        for name in names:
            self._fetcher.require(name)
        # Here and not on loading: the import keeps its callers' frames, and would keep a model too.
        if not self._resources.models.keys().isdisjoint(names):
            self._once("libraries", lambda: import_libraries(self._workers))

    def run(
        self,
        resource: str,
        title: str,
        experiment: Callable[..., T],
        *args: Hashable,
        varied: Conventions | None = None,
    ) -> tuple[T, Evidence]:
        """Call `experiment` with a runner (or the corpus) and `args`, once in this process.

        What runs for a variation is kept apart, so that no verdict can come to rest on it.
        """
        perform: Callable[..., tuple[T, Evidence]] = self._on_model
        if resource == CORPUS:
            perform, varied = self._on_corpus, None
        elif varied:
            perform = partial(self._on_varied_model, varied)
        return self._once(
            (resource, title, experiment, args, varied),
            lambda: perform(resource, f"{resource} {title}", lambda on: experiment(on, *args)),
        )

    def _on_corpus(self, name: str, title: str, call: Callable[[Corpus], T]) -> tuple[T, Evidence]:
        result = call(self._fetcher.corpus())
        resource = self._fetcher.corpus_resource()
        return result, Evidence(tables=tables_of(title, result), resources={name: resource})

    def _on_model(self, name: str, title: str, call: Callable[[Runner], T]) -> tuple[T, Evidence]:
        loaded = self._model(name)
        runner = Runner(loaded.model.view(Conventions()), loaded.engine, title, noise=loaded.noise)
        result = call(runner)
        evidence = Evidence(
            tables=tables_of(title, result),
            ties={f"{title}, {place}": winner for place, winner in runner.ties.items()},
            experiments={title: Asked(prompts=list(runner.prompts), tokens=runner.model.scored)},
        )
        if runner.engine_gaps:
            gap = max(runner.engine_gaps)
            evidence.checks[title] = SelfCheck(
                name=f"engines agree on {title}",
                ok=gap <= ENGINE_TOLERANCE,
                detail=f"largest relative difference {gap:.1e} over {len(runner.engine_gaps)} "
                f"repeated runs, limit {ENGINE_TOLERANCE}",
            )
        return result, evidence

    def _on_varied_model(
        self, conventions: Conventions, name: str, title: str, call: Callable[[Runner], T]
    ) -> tuple[T, Evidence]:
        loaded = self._model(name)
        memory = None if self._resources.is_heavy(name) else self._memories[name, conventions.bos]
        model = loaded.model.view(conventions)
        return call(Runner(model, loaded.engine, title, sampled=False, memory=memory)), Evidence()

    def _model(self, name: str) -> Loaded:
        if self._resources.is_heavy(name):
            return self._load(name)  # for this experiment alone
        return self._once(("model", name), lambda: self._load(name))

    def _load(self, name: str) -> Loaded:
        entry, folder = self._resources.models[name], self._fetcher.model_folder(name)
        loaded = load_model(
            name, entry, folder, self._sources, self._logit_floor, self.loaded.get(name)
        )
        self.loaded[name] = loaded.evidence
        return loaded
