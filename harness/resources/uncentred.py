"""Gives an SAE that was trained on an uncentred stream a model that still has one."""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from ..verdicts.evidence import Evidence
from .pool import ResourcePool
from .sources import Sources
from .spec import Resources

T = TypeVar("T")


class SaeAwarePool(ResourcePool):
    """Processing a model's weights drops each position's mean, and nothing can put it back.

    So an experiment that is passed such an SAE runs on a second, unprocessed copy of the model,
    which the record lists as "NAME unprocessed". The two give the same probabilities.
    """

    def __init__(
        self, resources: Resources, sources: Sources, logit_floor: float, workers: int
    ) -> None:
        super().__init__(resources, sources, logit_floor, workers)
        self._twins = {
            name: entry.model_copy(update={"processed": False})
            for name, entry in resources.models.items()
            if entry.processed
        }
        unprocessed = resources.model_copy(update={"models": self._twins})
        self._unprocessed = ResourcePool(unprocessed, sources, logit_floor, workers)
        self._unprocessed._drawing = self._drawing  # keys are made here, for either pool

    def check_models(self) -> None:
        super().check_models()
        self._unprocessed.check_models()

    def run(
        self, resource: str, title: str, experiment: Callable[..., T], *args: object, **how: Any
    ) -> tuple[T, Evidence]:
        saes = list(_saes_in(args))
        for sae in saes:  # a claim may use several models, and its SAE suit only one
            self._fetcher.models_for(sae, [resource])
        if resource not in self._twins or all(sae.expects_centred is not False for sae in saes):
            return super().run(resource, title, experiment, *args, **how)
        if resource not in self.loaded:  # the record and the baseline know a figure's model by it
            super().run(resource, "loading", lambda runner: None)
        result, measured = self._unprocessed.run(resource, title, experiment, *args, **how)
        loaded = self._unprocessed.loaded[resource]
        checks = [
            c.model_copy(update={"name": f"{c.name} unprocessed"}) for c in loaded.checks.values()
        ]
        evidence = Evidence(
            resources={f"{resource} unprocessed": loaded.resources[resource]},
            checks={check.name: check for check in checks},
        )
        evidence.add(measured)
        return result, evidence


def _saes_in(argument: Any) -> Iterator[Any]:
    """An SAE may also be inside a collection, or inside a dataclass such as an intervention."""
    if isinstance(argument, tuple | list | set | frozenset):
        for part in argument:
            yield from _saes_in(part)
    elif isinstance(argument, dict):
        yield from _saes_in(list(argument.values()))
    elif is_dataclass(argument) and not isinstance(argument, type):
        yield from _saes_in([getattr(argument, field.name) for field in fields(argument)])
    elif hasattr(type(argument), "expects_centred"):
        yield argument
