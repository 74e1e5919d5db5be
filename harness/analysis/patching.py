"""Activation patching, one component at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import InputError
from ..inference.engines import Run
from ..inference.interventions import Patch
from ..inference.runner import Runner
from ..inference.sites import Positions, Site

if TYPE_CHECKING:
    from ..inference.model import Model


@dataclass(frozen=True)
class Component:
    """What is patched: a site, or one head of it, as in `Component("L9H9", Site(9, "z"), 9)`."""

    name: str
    site: Site
    head: int | None = None


EMBEDDING = Component("embed", Site(0, "resid_pre"))


def heads(model: Model) -> list[Component]:
    """Every attention head, named "L0H0", "L0H1" and so on."""
    return [
        Component(f"L{layer}H{head}", Site(layer, "z"), head)
        for layer in range(model.n_layers)
        for head in range(model.n_heads)
    ]


def mlps(model: Model) -> list[Component]:
    """Every MLP, named "mlp0", "mlp1" and so on."""
    return [Component(f"mlp{layer}", Site(layer, "mlp_out")) for layer in range(model.n_layers)]


def patched_runs(
    runner: Runner,
    source: str,
    target: str,
    components: Sequence[Component],
    positions: Positions = Positions.ALL,
) -> list[Run]:
    """The target prompt once for each component, with that component's output from the source.

        runs = patched_runs(runner, clean_prompt, corrupted_prompt, heads(runner.model))
        logit_difference(runner, runs, "Mary", "John")      # one for each head

    Unless only the last position is patched, the two prompts must have as many tokens.
    """
    positions = runner.model.resolve(positions)
    if positions != Positions.LAST:
        one, other = map(runner.model.prompt_tokens, (source, target))
        if len(one) != len(other):
            raise InputError(f'"{source}" and "{target}" differ in length, so can\'t be patched')
        # Before their first difference the two are computed alike, and a patch changes nothing.
        differing = (index for index in range(len(one)) if one[index] != other[index])
        start = positions.span().indices(len(one))[0]
        positions = Positions(max(start, next(differing, len(one) - 1)))
    sites = tuple(dict.fromkeys(component.site for component in components))
    (activations,) = runner.activations([Run(source)], sites)
    return [
        Run(target, (Patch(part.site, activations[part.site], part.head, positions),))
        for part in components
    ]
