"""What single heads attend to and write."""

import numpy as np
import pandas as pd

import claimsuite as cs
from claimsuite import circuits

from .inputs import Heads, RandomTokens
from .task import Task

MENTIONS = ("IO", "S1", "S2")


def attention(runner: cs.Runner, task: Task, heads: Heads) -> pd.DataFrame:
    """From the last token to each mention, in columns such as "9.9 to IO"."""
    parts = circuits.components(heads)
    tables = [circuits.attention(runner, task.prompts, parts, "END", key) for key in MENTIONS]
    names = [f"{head} to {key}" for key in MENTIONS for head in heads]
    return pd.concat(tables, axis=1).set_axis(names, axis=1)


def output(runner: cs.Runner, task: Task, heads: Heads) -> pd.DataFrame:
    """What each head adds to each name's logit, in columns such as "9.9 for IO"."""
    parts = circuits.components(heads)
    tables = [circuits.logit_attribution(runner, task.prompts, parts, w) for w in ("{IO}", "{S}")]
    names = [f"{head} for {who}" for who in ("IO", "S") for head in heads]
    return pd.concat(tables, axis=1).set_axis(names, axis=1)


def copying(runner: cs.Runner, task: Task, heads: Heads, negative: bool) -> pd.DataFrame:
    """A row for each of the three mentions in each prompt, with its name and each head's hit."""
    parts = circuits.components(heads)
    tables = [
        circuits.copy_scores(runner, task.prompts, parts, at, negative=negative)
        .set_axis(list(heads), axis=1)
        .assign(name=task.prompts.words(at))
        for at in MENTIONS
    ]
    return pd.concat(tables, ignore_index=True)


def average_copying(runner: cs.Runner, task: Task, negative: bool) -> pd.DataFrame:
    """For each prompt, the share of all heads that copy the indirect object."""
    every = circuits.heads(runner.model)
    hits = circuits.copy_scores(runner, task.prompts, every, "IO", negative=negative)
    return pd.DataFrame({"share": hits.mean(axis=1)})


def on_repeated_tokens(runner: cs.Runner, drawn: RandomTokens, seed: int) -> pd.DataFrame:
    """Each head's mean attention to the previous token, to a token's first copy, and just past it.

    Random tokens are no text, so this uses TransformerLens's own object.
    """
    import torch

    size = (drawn.sequences, drawn.length)
    once = np.random.RandomState(seed).randint(drawn.lowest, drawn.highest + 1, size)
    back = {"previous": 1, "duplicate": drawn.length, "induction": drawn.length - 1}
    with runner.native() as model, torch.no_grad():
        _, cache = model.run_with_cache(
            torch.tensor(np.tile(once, 2), device=model.cfg.device),
            names_filter=lambda name: name.endswith("hook_pattern"),
        )
    rows = {}
    for layer in range(runner.model.n_layers):
        pattern = cache[f"blocks.{layer}.attn.hook_pattern"].cpu().numpy()
        for head in range(runner.model.n_heads):
            rows[f"{layer}.{head}"] = {
                kind: float(pattern[:, head].diagonal(-steps, 1, 2).mean())
                for kind, steps in back.items()
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("head")
