"""Paper 1's patching: which components carry a country's cities into a prompt that lacks it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from claimsuite import Positions, Run, Runner
from claimsuite.circuits import Component, heads, mlps, patched_runs
from claimsuite.scoring import distinct_first_tokens

from .battery import score_trials
from .domain import Domain, Fact
from .inputs import Inputs
from .prompts import few_shot
from .statistics import softmax


def restore(runner: Runner, inputs: Inputs) -> pd.DataFrame:
    """A row for each city and component.

    The effect is the share of the city's lost probability that the component alone brings back.
    """
    model, domain = runner.model, inputs.patched_capitals
    components = heads(model) + mlps(model)
    rows = []
    for fact in domain.candidates:
        clean = domain.run(fact).prompt
        corrupt = _corrupted(runner, domain, fact, inputs.patching_rule.word)
        runs = [Run(clean), Run(corrupt), *patched_runs(runner, clean, corrupt, components)]
        probabilities = softmax(runner.logits(runs))
        names = {role: inputs.short_names.of(city) for role, city in fact.contenders.items()}
        for role, token in distinct_first_tokens(model, names).items():
            whole, lost, *patched = probabilities[:, token]
            city = {"subject": fact.subject, "role": role, "city": fact.contenders[role]}
            rows += [
                city | place(component) | {"effect": (restored - lost) / (whole - lost)}
                for component, restored in zip(components, patched, strict=True)
            ]
    return pd.DataFrame(rows)


def place(component: Component) -> dict[str, Any]:
    return {"component": component.name, "layer": component.site.layer, "head": component.head}


def leading_heads(effects: pd.DataFrame, top: int) -> dict[str, Sequence[str]]:
    """Each country's strongest heads, by their mean effect on its two cities."""
    return {
        str(subject): list(own.groupby("component")["effect"].mean().nlargest(top).index)
        for subject, own in effects[effects["head"].notna()].groupby("subject", sort=False)
    }


def swap_first_mlp(runner: Runner, domain: Domain) -> pd.DataFrame:
    """Each candidate, with the first MLP's last-position output from each control's prompt."""
    first = mlps(runner.model)[:1]
    trials = [
        ({"donor": donor.subject}, fact, Run(domain.run(fact).prompt, swap.interventions))
        for donor in domain.controls
        # At the last position alone, a patch is the same whichever prompt it goes into.
        for swap in patched_runs(runner, domain.run(donor).prompt, "", first, Positions.LAST)
        for fact in domain.candidates
    ]
    return score_trials(runner, domain, trials)


def _corrupted(runner: Runner, domain: Domain, fact: Fact, word: str) -> str:
    """The word stands once for each token of the subject, so that the two prompts line up."""
    filler = " ".join([word] * len(runner.model.word_tokens(fact.subject)))
    exemplar = domain.exemplars_for(fact)[0]
    return few_shot(domain.template, [(exemplar.subject, exemplar.answer)], filler)
