"""Path patching from every head, which is how the paper finds each class."""

from typing import Literal

import pandas as pd

import claimsuite as cs
from claimsuite import circuits

from .inputs import Circuit, Heads, Knockout
from .knockouts import ablation
from .task import MARGIN, Task


def scan(
    runner: cs.Runner,
    task: Task,
    at: str,
    receivers: Heads = (),
    point: Literal["q", "k", "v"] = "q",
) -> pd.DataFrame:
    """Each head's effect through the receivers, or on the logits, as a share of the margin."""
    ends = circuits.components(receivers, at=at, point=point)
    return _effects(runner, task.prompts, task, at, ends)


def scan_without_name_movers(
    runner: cs.Runner, task: Task, circuit: Circuit, knockout: Knockout
) -> pd.DataFrame:
    movers = circuit.parts(circuit.heads("name-movers"))
    knocked_out = circuits.ablated(runner, task.prompts, movers, ablation(knockout, task))
    return _effects(runner, knocked_out, task, "END", [])


def _effects(
    runner: cs.Runner,
    prompts: circuits.Prompts,
    task: Task,
    at: str,
    receivers: list[circuits.Component],
) -> pd.DataFrame:
    senders = circuits.heads(runner.model, at=at)
    patched = circuits.path_scan(runner, prompts, task.unrelated, senders, MARGIN, receivers)
    usual = circuits.score(runner, prompts, MARGIN)
    change = patched.sub(usual, axis=0) / usual.mean()
    found = pd.DataFrame({"effect": change.mean(), "error": change.sem()})
    names = [f"{part.site.layer}.{part.head}" for part in senders]
    return found.set_axis(names).rename_axis("head")
