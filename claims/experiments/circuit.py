"""Paper 1's patching: which components carry a country's cities into a prompt that lacks it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from claimsuite import Patch, Positions, Run, Runner, Site
from claimsuite.circuits import Component, heads, mlps, patched_runs
from claimsuite.scoring import distinct_first_tokens

from .ablation import locate
from .battery import score_trials
from .domain import Domain, Fact
from .inputs import Inputs
from .prompts import few_shot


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
        names = {role: inputs.short_names.of(city) for role, city in fact.contenders.items()}
        tokens = distinct_first_tokens(model, names)
        probabilities = np.exp(runner.log_probs(runs, [[*tokens.values()]] * len(runs)))
        for role, (whole, lost, *patched) in zip(tokens, probabilities.T, strict=True):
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


def head_activity(
    runner: Runner, domain: Domain, names: tuple[str, ...], counts: tuple[int, ...]
) -> pd.DataFrame:
    """The length of each head's last-position output, for each candidate and number of examples."""
    asked = [(count, fact) for count in counts for fact in domain.candidates]
    runs = [domain.run(fact, examples=count) for count, fact in asked]
    rows = []
    for name in names:
        layer, head = locate(name)
        outputs = runner.residuals(runs, Site(layer, "result"))[:, head]
        rows += [
            {"head": name, "examples": count, "subject": fact.subject, "length": length}
            for (count, fact), length in zip(asked, np.linalg.norm(outputs, axis=1), strict=True)
        ]
    return pd.DataFrame(rows)


def swap_first_mlp(runner: Runner, domain: Domain) -> pd.DataFrame:
    """Each candidate, with the first MLP's last-position output from each control's prompt."""
    site = Site(0, "mlp_out")
    outputs = runner.streams([domain.run(one) for one in domain.controls], site, Positions.LAST)
    trials = [
        (
            {"donor": donor.subject},
            fact,
            domain.run(fact, Patch(site, output, None, Positions.LAST)),
        )
        for donor, output in zip(domain.controls, outputs, strict=True)
        for fact in domain.candidates
    ]
    return score_trials(runner, domain, trials)


def _corrupted(runner: Runner, domain: Domain, fact: Fact, word: str) -> str:
    """The word stands once for each token of the subject, so that the two prompts line up."""
    filler = " ".join([word] * len(runner.model.word_tokens(fact.subject)))
    exemplar = domain.exemplars_for(fact)[0]
    return few_shot(domain.template, [(exemplar.subject, exemplar.answer)], filler)
