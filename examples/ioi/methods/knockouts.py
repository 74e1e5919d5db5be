"""The logit difference with parts of the model, or of the circuit, knocked out."""

import pandas as pd

import claimsuite as cs
from claimsuite import circuits

from .inputs import Circuit, Heads, Knockout
from .task import MARGIN, Task


def ablation(knockout: Knockout, task: Task) -> circuits.Ablation:
    if knockout.method == "mean":
        return circuits.MeanAblation(task.unrelated)
    if knockout.method == "resample":
        return circuits.ResampleAblation(task.unrelated)
    return circuits.ZeroAblation()


def column(heads: Heads) -> str:
    return "without " + (" ".join(sorted(heads)) or "any more")


def circuit_alone(
    runner: cs.Runner, task: Task, circuit: Circuit, knockout: Knockout, heads: Heads | None = None
) -> pd.DataFrame:
    method = ablation(knockout, task)
    kept = circuits.only_circuit(runner, task.prompts, circuit.parts(heads), method)
    return pd.DataFrame({"margin": circuits.score(runner, kept, MARGIN)})


def from_the_circuit(
    runner: cs.Runner, task: Task, circuit: Circuit, knockout: Knockout, sets: tuple[Heads, ...]
) -> pd.DataFrame:
    """A column for each set of heads that is taken out of the circuit."""
    method = ablation(knockout, task)
    kept = circuits.only_circuit(runner, task.prompts, circuit.parts(), method)
    columns = {column(heads): circuit.parts(heads) for heads in sets}
    return circuits.ablation_scan(runner, kept, columns, method, MARGIN)


def from_the_model(
    runner: cs.Runner, task: Task, circuit: Circuit, knockout: Knockout, sets: tuple[Heads, ...]
) -> pd.DataFrame:
    """A column for each set of heads that is taken out of the whole model."""
    columns = {column(heads): circuit.parts(heads) for heads in sets}
    return circuits.ablation_scan(runner, task.prompts, columns, ablation(knockout, task), MARGIN)


def first_mlp(runner: cs.Runner, task: Task, knockout: Knockout) -> pd.DataFrame:
    part = circuits.components(["mlp0"])
    return circuits.ablation_scan(runner, task.prompts, part, ablation(knockout, task), MARGIN)


def other_signals(runner: cs.Runner, task: Task, circuit: Circuit) -> pd.DataFrame:
    """The S-inhibition heads take their output from prompts in which S is another or elsewhere."""
    tokens = {
        "original": task.prompts,
        "random": task.prompts.redrawn("IO", "S", seed=task.seed + 2000),
        "inverted": task.prompts.rearranged(IO="S", S="IO"),
    }
    sources = {f"kept_{token}": own for token, own in tokens.items() if token != "original"}
    sources |= {f"moved_{token}": own.rearranged(IO="S1", S1="IO") for token, own in tokens.items()}
    heads = circuit.parts(circuit.heads("s-inhibition"))
    patched = {
        name: circuits.ablated(runner, task.prompts, heads, circuits.ResampleAblation(own))
        for name, own in sources.items()
    }
    return pd.DataFrame(
        {name: circuits.score(runner, own, MARGIN) for name, own in patched.items()}
    )
