"""Paper 4's patching: which components carry an attractor into a control's prompt."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from claimsuite import Patch, Positions, Run, Runner
from claimsuite.circuits import EMBEDDING, heads, mlps
from claimsuite.scoring import distinct_first_tokens

from .circuit import place
from .domain import Domain
from .inputs import Inputs
from .panel import ATTRACTORS, Item


@dataclass(frozen=True)
class Patching:
    """`pairs` says which items could be patched; `effects` has a row for each and each component.

    An effect is the change in the item's margin, as read from the control's run.
    """

    pairs: pd.DataFrame
    effects: pd.DataFrame

    def patched(self, kind: str) -> int:
        return int(self.pairs["patched"][self.pairs["kind"] == kind].sum())

    def profile(self, kind: str) -> "pd.Series[float]":
        """Each component's mean effect on a class of error."""
        own = self.effects[self.effects["kind"] == kind]
        return own.groupby("component", sort=False)["effect"].mean()


def strongest(profile: "pd.Series[float]", top: int) -> list[str]:
    return list(profile.abs().nlargest(top).index)


def patch(runner: Runner, inputs: Inputs, items: tuple[Item, ...]) -> Patching:
    """Each item's last position into that of its domain's first control.

    As in the paper, a pair whose prompts differ in length is dropped.
    """
    model = runner.model
    components = [EMBEDDING, *heads(model), *mlps(model)]
    pairs, aligned = [], []
    for item in items:
        source, target = item.run().prompt, _control_prompt(inputs, item.domain)
        fits = len(model.prompt_tokens(source)) == len(model.prompt_tokens(target))
        pairs.append(_labels(item) | {"control": target, "patched": fits})
        aligned += [(item, target)] * fits
    if not aligned:
        return Patching(pd.DataFrame(pairs), pd.DataFrame())

    sites = tuple(dict.fromkeys(part.site for part in components))
    sources = runner.activations([item.run() for item, _ in aligned], sites)
    runs, scored = [], []
    for (item, target), found in zip(aligned, sources, strict=True):
        patches = [
            Patch(part.site, found[part.site], part.head, Positions.LAST) for part in components
        ]
        runs += [Run(target), *(Run(target, (one,)) for one in patches)]
        tokens = distinct_first_tokens(model, item.fact.contenders)
        scored += [[tokens["answer"], tokens[ATTRACTORS[item.kind]]]] * (1 + len(components))
    margins = np.diff(runner.logits(runs, scored)).reshape(len(aligned), -1)
    effects = [
        _labels(item) | place(component) | {"effect": margin - base}
        for (item, _), (base, *patched) in zip(aligned, margins, strict=True)
        for component, margin in zip(components, patched, strict=True)
    ]
    return Patching(pd.DataFrame(pairs), pd.DataFrame(effects))


def _labels(item: Item) -> dict[str, Any]:
    return {"kind": item.kind, "subject": item.fact.subject}


def _control_prompt(inputs: Inputs, domain: Domain) -> str:
    if domain.name == inputs.capitals.name:
        domain = replace(domain, exemplars=(inputs.capital_pairs.exemplar, *domain.exemplars))
    return domain.run(domain.controls[0]).prompt
