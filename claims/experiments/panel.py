"""Paper 5's 28 prompts, and what an edit does to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from claimsuite import Intervention, Positions, Run, Runner
from claimsuite.scoring import distinct_first_tokens

from .domain import Domain, Fact
from .inputs import Inputs

if TYPE_CHECKING:
    from claimsuite.saes import Sae

# Each class of error, and the attractor that its margin is taken against.
ATTRACTORS = {"demonym": "demonym", "semantic": "rival"}


@dataclass(frozen=True)
class Item:
    """`kind` is a class of error, or "control"."""

    kind: str
    domain: Domain
    fact: Fact

    def run(self, *interventions: Intervention) -> Run:
        return self.domain.run(self.fact, *interventions)


def errors(inputs: Inputs, kind: str) -> list[Item]:
    if kind == "semantic":
        return [Item(kind, inputs.capitals, fact) for fact in inputs.capitals.candidates]
    chosen = inputs.demonym_items
    pools = ((inputs.currencies, chosen.currencies), (inputs.languages, chosen.languages))
    return [
        Item(kind, domain, fact)
        for domain, subjects in pools
        for fact in domain.candidates
        if fact.subject in subjects
    ]


def controls(inputs: Inputs) -> list[Item]:
    return [Item("control", domain, fact) for domain in inputs.domains for fact in domain.controls]


def all_errors(inputs: Inputs) -> list[Item]:
    return [item for kind in ATTRACTORS for item in errors(inputs, kind)]


def everything(inputs: Inputs) -> list[Item]:
    return all_errors(inputs) + controls(inputs)


def activations(
    runner: Runner,
    dictionary: Sae,
    items: Sequence[Item],
    positions: Positions = Positions.LAST,
) -> pd.DataFrame:
    """Each feature's highest activation over `positions`: a row a feature, a column an item."""
    streams = runner.streams([item.run() for item in items], dictionary.site, positions)
    found = dictionary.activations(np.concatenate(streams))
    starts = np.cumsum([0] + [len(stream) for stream in streams[:-1]])
    highest = np.maximum.reduceat(found, starts)
    return pd.DataFrame(highest.T, columns=[item.fact.subject for item in items])


def margin_changes(
    runner: Runner, edits: Sequence[Intervention], items: Sequence[Item]
) -> np.ndarray:
    """A row for each edit and a column for each item. Far quicker than `measure`."""
    plain = [item.run() for item in items]
    runs = plain + [Run(run.prompt, (edit,)) for edit in edits for run in plain]
    tokens = [_tokens(runner, item) for item in items] * (1 + len(edits))
    margins = np.diff(runner.logits(runs, tokens)).reshape(-1, len(items))
    return np.asarray(margins[1:] - margins[0])


Trial = tuple[Mapping[str, Any], Item, Intervention]


def measure(runner: Runner, trials: Sequence[Trial]) -> pd.DataFrame:
    """A row for each (labels, item, edit). A control has no attractor, and so no margins."""
    tokens = {item: _tokens(runner, item) for item in {item for _, item, _ in trials}}
    runs = [item.run(edit) for _, item, edit in trials]
    effects = runner.effects(runs, [tokens[item] for _, item, _ in trials])
    tops = {prediction.top for effect in effects for prediction in (effect.before, effect.after)}
    texts = {token: runner.model.token_text(token) for token in tops}

    rows = []
    for (labels, item, _), effect in zip(trials, effects, strict=True):
        base, edited = (
            prediction.logits[1] - prediction.logits[0] if item.kind in ATTRACTORS else np.nan
            for prediction in (effect.before, effect.after)
        )
        rows.append(
            {
                **labels,
                "kind": item.kind,
                "domain": item.domain.name,
                "subject": item.fact.subject,
                "base": base,
                "edited": edited,
                "delta": edited - base,
                "kl": effect.kl,
                "base_top": texts[effect.before.top],
                "top": texts[effect.after.top],
                "same_top": effect.before.top == effect.after.top,
                "correct": effect.after.top == tokens[item][0],
            }
        )
    return pd.DataFrame(rows)


def corrected(rows: pd.DataFrame, by: str) -> pd.Series[bool]:
    """For `measure`'s rows: is the answer the top token, or at least ahead of the attractor?"""
    return rows["correct"] if by == "top token" else rows["edited"] < 0


def _tokens(runner: Runner, item: Item) -> list[int]:
    """The answer's, then the attractor's if there is one."""
    tokens = distinct_first_tokens(runner.model, item.fact.contenders)
    return [tokens[role] for role in ("answer", ATTRACTORS.get(item.kind)) if role]
