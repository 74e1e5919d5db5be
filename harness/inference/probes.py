"""Fixed prompts, put through each stage of a model: its fingerprint, and two self-checks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ..fingerprints import Stage
from .arrays import to_numpy
from .engines import Run
from .interventions import AddVector, CutEdges, Intervention, Patch, ProjectOut, ScaleHead
from .model import Model
from .runner import Runner
from .sites import Positions, Site
from .sketches import directions, sketch, total

# Changing anything here moves every fingerprint in every user's baseline.
PROMPTS = ("When Mary and John went to", "The old bridge was made of")
WORDS = ("Mary", "stone", "São Paulo", "1,516", "the")
WEIGHT_TOLERANCE = 1e-5


@dataclass(frozen=True)
class TransformersReference:
    """What transformers alone makes of a model's files, on the CPU in float32."""

    weight_sums: list[float]
    log_probs: np.ndarray
    bos: int

    @classmethod
    @torch.no_grad()
    def load(cls, folder: Path) -> TransformersReference:
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        bos = tokenizer.bos_token_id
        tokens = [[bos, *tokenizer.encode(text, add_special_tokens=False)] for text in PROMPTS]
        logits = model(torch.tensor(tokens), logits_to_keep=1).logits[:, -1]
        body = model.transformer
        sums = [total(part.parameters()) for part in (body.wte, body.wpe, *body.h, body.ln_f)]
        return cls(sums, to_numpy(logits.double().log_softmax(-1)), bos)

    def gap(self, runner: Runner) -> float:
        """The largest difference from TransformerLens in any log-probability."""
        logits = torch.tensor(runner.logits([Run(text) for text in PROMPTS]))
        return float(np.abs(to_numpy(logits.log_softmax(-1)) - self.log_probs).max())


def model_stages(runner: Runner, plain: TransformersReference, noise: float) -> list[Stage]:
    """In the order in which each stage feeds the next."""
    model, runs = runner.model, [Run(text) for text in PROMPTS]
    prompts = [model.prompt_tokens(text) for text in PROMPTS]
    words = [model.word_tokens(word) for word in WORDS]
    leading = prompts[0].count(plain.bos)
    scored = [[tokens[0] for tokens in words]] * len(runs)
    checkpoints = {"embedding": Site(0, "resid_pre")} | {
        f"residual stream after block {layer}": Site(layer, "resid_post")
        for layer in range(model.n_layers)
    }
    edits = _edits(model)
    streams = cache(lambda: runner.activations(runs, tuple(checkpoints.values())))

    def stream_at(site: Site) -> np.ndarray:
        return sketch([found[site][-1] for found in streams()])

    @cache
    def logits_after(names: tuple[str, ...]) -> dict[str, np.ndarray]:
        edited = [Run(text, (edits[name],)) for name in names for text in PROMPTS]
        logits = runner.logits(edited, scored * len(names))
        return dict(zip(names, logits.reshape(len(names), -1), strict=True))

    def effect_of(name: str) -> np.ndarray:
        try:
            return logits_after(tuple(edits))[name]
        except RuntimeError:  # all at once is quick, but can't tell which of them broke
            return logits_after((name,))[name]

    on_the_model: dict[str, Callable[[], np.ndarray]] = {
        **{name: partial(stream_at, site) for name, site in checkpoints.items()},
        "logits": lambda: sketch(runner.logits(runs)),
        "logit lens": lambda: runner.lens(runs, scored)[0, :, 0],
        **{name: partial(effect_of, name) for name in edits},
    }
    return [
        Stage(name="weight files", values=plain.weight_sums, tolerance=WEIGHT_TOLERANCE),
        Stage(
            name="tokens",
            text={0: "no BOS", 1: "one BOS"}.get(leading, f"BOS {leading} times"),
            values=[token for tokens in (*prompts, *words) for token in tokens],
        ),
        Stage.measure("processed weights", model.weight_sample, WEIGHT_TOLERANCE),
        *(Stage.measure(name, values, noise) for name, values in on_the_model.items()),
    ]


def _edits(model: Model) -> dict[str, Intervention]:
    layer, vector = model.n_layers * 2 // 3, directions(model.d_model)[0] * 30
    z = np.ones((model.n_heads, model.d_model // model.n_heads))
    return {
        "adding a vector": AddVector(Site(layer, "resid_post"), vector),
        "adding a vector inside a block": AddVector(Site(layer, "resid_mid"), vector),
        "projecting out a vector": ProjectOut(Site(layer, "resid_pre"), vector),
        "scaling a head": ScaleHead(layer, 0),
        "patching a head": Patch(Site(layer, "z"), z[None], 0, Positions.LAST),
        "patching an MLP": Patch(Site(layer, "mlp_out"), vector[None], None, Positions.LAST),
        "cutting an attention edge": CutEdges(layer, 0, (0,)),
        "zeroing an attention weight": CutEdges(layer, 0, (0,), renormalise=False),
    }
