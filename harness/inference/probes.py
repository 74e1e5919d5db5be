"""Fixed prompts, put through each stage of a model: its fingerprint."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import numpy as np

from ..fingerprints import Stage
from .engines import Run
from .interventions import AddVector, CutEdges, Intervention, Patch, ProjectOut, ScaleHead
from .model import Model
from .reference import PROMPTS, WEIGHT_TOLERANCE, TransformersReference
from .runner import Runner
from .sites import Positions, Site
from .sketches import directions, sketch

# Changing anything here moves every fingerprint in every user's baseline.
WORDS = ("Mary", "stone", "São Paulo", "1,516", "the")


def model_stages(runner: Runner, plain: TransformersReference, noise: float) -> list[Stage]:
    """In the order in which each stage feeds the next."""
    model, runs = runner.model, [Run(text) for text in PROMPTS]
    prompts = [model.prompt_tokens(text) for text in PROMPTS]
    words = [model.word_tokens(word) for word in WORDS]
    leading = sum(token == plain.bos for token in prompts[0])
    scored = [[tokens[0] for tokens in words]] * len(runs)
    names = ["embedding", *(f"residual stream after block {n}" for n in range(model.n_layers))]
    checkpoints = dict(zip(names, model.checkpoints, strict=True))
    edits = _edits(model)
    lacking = {name for name, site in checkpoints.items() if not model.has(site)}
    lacking |= {name for name, edit in edits.items() if not model.has(edit.site)}
    lacking |= set() if model.has_lens else {"logit lens"}
    streams = cache(lambda: runner.activations(runs, tuple(filter(model.has, model.checkpoints))))

    def stream_at(site: Site) -> np.ndarray:
        return sketch([found[site][-1] for found in streams()])

    @cache
    def logits_after(names: tuple[str, ...]) -> dict[str, np.ndarray]:
        edited = [Run(text, (edits[name],)) for name in names for text in PROMPTS]
        logits = runner.logits(edited, scored * len(names))
        return dict(zip(names, logits.reshape(len(names), -1), strict=True))

    def effect_of(name: str) -> np.ndarray:
        try:
            return logits_after(tuple(name for name in edits if name not in lacking))[name]
        except RuntimeError:  # all at once is quick, but can't tell which of them broke
            return logits_after((name,))[name]

    on_the_model: dict[str, Callable[[], np.ndarray]] = {
        **{name: partial(stream_at, site) for name, site in checkpoints.items()},
        "logits": lambda: sketch(runner.logits(runs)),
        "logit lens": lambda: runner.lens(runs, scored)[0, :, 0],
        **{name: partial(effect_of, name) for name in edits},
    }
    return [
        *plain.stages,
        Stage(
            name="tokens",
            text={0: "no BOS", 1: "one BOS"}.get(leading, f"BOS {leading} times"),
            values=[token for tokens in (*prompts, *words) for token in tokens],
        ),
        Stage.measure("processed weights", model.weight_sample, WEIGHT_TOLERANCE),
        *(
            Stage(name=name, text="not in this model")
            if name in lacking
            else Stage.measure(name, values, noise)
            for name, values in on_the_model.items()
        ),
    ]


def try_shortcut(runner: Runner) -> None:
    """One edit for which the batched engine needs the key-value cache and a resumed pass."""
    if runner.engine != "reference":
        site = Site(runner.model.n_layers // 2, "resid_pre")
        edit = AddVector(site, directions(runner.model.d_model)[0], positions=Positions.LAST)
        with suppress(RuntimeError):  # both engines fail, which the stages will show
            runner.logits([Run(PROMPTS[0], (edit,))])


def _edits(model: Model) -> dict[str, Intervention]:
    layer, vector = model.n_layers * 2 // 3, directions(model.d_model)[0] * 30
    ones = np.ones((1, 1, 1))  # spread over the first head, however wide it is
    return {
        "adding a vector": AddVector(Site(layer, "resid_post"), vector),
        "adding a vector inside a block": AddVector(Site(layer, "resid_mid"), vector),
        "projecting out a vector": ProjectOut(Site(layer, "resid_pre"), vector),
        "scaling a head": ScaleHead(layer, 0),
        "patching a head": Patch(Site(layer, "z"), ones, 0, Positions.LAST),
        "patching an MLP": Patch(Site(layer, "mlp_out"), vector[None], None, Positions.LAST),
        "cutting an attention edge": CutEdges(layer, 0, (0,)),
        "zeroing an attention weight": CutEdges(layer, 0, (0,), renormalise=False),
    }
