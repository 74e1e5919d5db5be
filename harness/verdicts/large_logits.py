"""Holds a figure to its published value with the floor of the models that it was measured on."""

from collections.abc import Mapping
from dataclasses import replace

from .expectations import Expectation
from .noise import Arithmetic, coarsest
from .record import Resource


def on_models(
    claim: Expectation, used: Mapping[str, list[str]], resources: Mapping[str, Resource]
) -> Expectation:
    """`used` names each figure's resources.

    Only the size of the logits counts. The precision depends on the device, and a verdict must not.
    """
    figures = {}
    for name, figure in claim.table.figures.items():
        sizes = [resources[one].largest_logit for one in used.get(name, []) if one in resources]
        model = coarsest([Arithmetic("float32", size) for size in sizes])
        figures[name] = figure
        if figure.unit and (extra := model.floor(figure.unit, figure.noise) - figure.noise):
            figures[name] = figure.with_extra_floor(extra)
    return replace(claim, table=claim.table.model_copy(update={"figures": figures}))
