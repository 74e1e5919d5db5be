"""Paper 4's patching: which components carry an attractor into a control's prompt."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from claimsuite import Positions, Run, Runner
from claimsuite.circuits import EMBEDDING, heads, mlps, patched_runs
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
    pairs, effects = [], []
    for item in items:
        source, target = item.run().prompt, _control_prompt(inputs, item.domain)
        aligned = len(model.prompt_tokens(source)) == len(model.prompt_tokens(target))
        labels = {"kind": item.kind, "subject": item.fact.subject}
        pairs.append(labels | {"control": target, "patched": aligned})
        if not aligned:
            continue
        tokens = distinct_first_tokens(model, item.fact.contenders)
        scored = [tokens["answer"], tokens[ATTRACTORS[item.kind]]]
        runs = [Run(target), *patched_runs(runner, source, target, components, Positions.LAST)]
        base, *margins = np.diff(runner.logits(runs, [scored] * len(runs)))[:, 0]
        effects += [
            labels | place(component) | {"effect": margin - base}
            for component, margin in zip(components, margins, strict=True)
        ]
    return Patching(pd.DataFrame(pairs), pd.DataFrame(effects))


def _control_prompt(inputs: Inputs, domain: Domain) -> str:
    if domain.name == inputs.capitals.name:
        domain = replace(domain, exemplars=(inputs.capital_pairs.exemplar, *domain.exemplars))
    return domain.run(domain.controls[0]).prompt
