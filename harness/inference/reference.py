"""What transformers alone makes of a model's files, without TransformerLens, on the CPU."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer

from ..fingerprints import Stage
from .arrays import to_numpy
from .booting import read_weights
from .definitions import config_stage, tokenizer_stage
from .engines import Run
from .runner import Runner
from .sketches import total

# Changing these moves every fingerprint in every user's baseline.
PROMPTS = ("When Mary and John went to", "The old bridge was made of")
WEIGHT_TOLERANCE = 1e-5


class NotFinite(RuntimeError):
    """The model's logits on the probes are infinite, or not numbers."""


@dataclass(frozen=True)
class TransformersReference:
    """`stages` are those of the fingerprint that depend on the files alone.

    `log_probs` has the probes' results with BOS in front and without, where the tokenizer allows.
    `largest_logit` is the size of the largest logit behind them, on which the noise depends.
    """

    stages: list[Stage]
    log_probs: dict[bool, np.ndarray]
    bos: int | None
    dtype: str
    largest_logit: float

    @classmethod
    @torch.no_grad()
    def load(cls, folder: Path, dtype: str = "float32") -> TransformersReference:
        """A `dtype` of "auto" is that of the files, which then need no second copy in memory."""
        # The other kinds of attention leave out some steps, such as Gemma 2's soft cap.
        model = read_weights(folder, dtype, attn_implementation="eager")
        tokenizer = AutoTokenizer.from_pretrained(folder)
        # TransformerLens, like most papers, starts with the end-of-text token where BOS is missing.
        bos = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        texts = [tokenizer.encode(text, add_special_tokens=False) for text in PROMPTS]
        starts: dict[bool, list[int]] = {False: []} | ({} if bos is None else {True: [bos]})
        logits = {
            with_bos: torch.stack([_last_logits(model, start + text) for text in texts])
            for with_bos, start in starts.items()
        }
        largest = float(torch.cat(list(logits.values())).abs().max())
        precision = str(model.dtype).removeprefix("torch.")
        if not math.isfinite(largest):
            raise NotFinite(f"the logits are not finite in {precision}")
        log_probs = {with_bos: to_numpy(own.log_softmax(-1)) for with_bos, own in logits.items()}
        stages = [config_stage(model), _weight_stage(model), tokenizer_stage(tokenizer)]
        return cls(stages, log_probs, bos, precision, largest)

    def gap(self, runner: Runner) -> float:
        """The largest difference from TransformerLens in any log-probability."""
        logits = torch.tensor(runner.logits([Run(text) for text in PROMPTS]))
        if runner.model.bos not in self.log_probs:
            raise RuntimeError("the tokenizer has no BOS token; set bos = false")
        expected = self.log_probs[runner.model.bos]
        return float(np.abs(to_numpy(logits.log_softmax(-1)) - expected).max())


def _last_logits(model: Any, tokens: list[int]) -> torch.Tensor:
    logits: torch.Tensor = model(torch.tensor([tokens])).logits
    return logits[0, -1].double()


def _weight_stage(model: Any) -> Stage:
    """A sum for each block, and for each part outside the blocks."""
    parts = defaultdict(list)
    for name, weight in model.named_parameters():
        block = re.match(r".*?\.\d+(?=\.)", name)
        parts[block[0] if block else name.rpartition(".")[0] or name].append(weight)
    sums = [total(weights) for weights in parts.values()]
    return Stage(name="weight files", values=sums, labels=list(parts), tolerance=WEIGHT_TOLERANCE)
