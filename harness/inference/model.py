"""GPT-2 on TransformerLens. The arithmetic is all in its own blocks and cache."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge
from transformers import AutoModelForCausalLM, DynamicCache

from ..errors import InputError
from ..resources.devices import disable_tf32
from .arrays import to_numpy
from .conventions import Conventions
from .hooks import Hooks
from .interventions import Intervention
from .sites import Site


@dataclass(frozen=True)
class Pass:
    """`logits` may hold the last position alone. `cache` has the keys and values, if kept."""

    logits: Float[Tensor, "run pos vocab"]
    activations: dict[Site, Float[Tensor, "run pos ..."]]
    cache: Any


@dataclass(frozen=True)
class Branch:
    """Where a run parts from `row` of an earlier pass.

    `stream` enters block `layer`, and holds the prompt's last positions. `edits` are still to come.
    """

    row: int
    layer: int
    stream: Float[Tensor, "pos d_model"]
    edits: tuple[Intervention, ...]


class Model:
    def __init__(self, folder: Path, *, device: str, dtype: str, processed: bool) -> None:
        """`processed` folds the layer norms and centres the weights, as HookedTransformer did."""
        disable_tf32()
        weights, loading = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            attn_implementation="eager",
            output_loading_info=True,
        )
        # transformers fills a missing tensor with random numbers, and TransformerLens mutes it.
        if missing := sorted(loading["missing_keys"]):
            raise InputError(
                f"{folder}: the weights lack {len(missing)} tensors, such as {missing[0]}"
            )
        self._bridge = TransformerBridge.boot_transformers(
            str(folder), hf_model=weights, device=device
        )
        if processed:
            self._bridge.enable_compatibility_mode(disable_warnings=True)
        # Frozen, so that a pass builds a graph only if an intervention asks for a gradient.
        self._bridge.requires_grad_(False)
        self.device = device
        self.conventions = Conventions()
        self.scored: dict[str, str] = {}
        config = self._bridge.cfg
        self.n_layers, self.n_heads = int(config.n_layers), int(config.n_heads)
        self.d_model, self.d_vocab = int(config.d_model), int(config.d_vocab)

    def view(self, conventions: Conventions) -> "Model":
        """The same weights for one experiment, with its own note of the words that it `scored`."""
        view = copy(self)
        view.conventions, view.scored = conventions, {}
        return view

    def prompt_tokens(self, prompt: str) -> list[int]:
        """With BOS in front, by TransformerLens's default, on which the papers relied."""
        tokens: list[int] = self._bridge.to_tokens(prompt, truncate=False)[0].tolist()
        if not self.conventions.bos:
            del tokens[0]
        if len(tokens) > self._bridge.cfg.n_ctx:
            limit = self._bridge.cfg.n_ctx
            raise InputError(f"a prompt has {len(tokens)} tokens; the model takes {limit}")
        return tokens

    def first_token(self, word: str) -> int:
        """The token on which a word is scored: its first, after a space."""
        token = self.word_tokens(word)[0]
        self.scored[word] = self.decode([token])
        return token

    def word_tokens(self, word: str) -> list[int]:
        return list(self._bridge.tokenizer.encode(f" {word}", add_special_tokens=False))

    def token_text(self, token: int) -> str:
        return self.decode([token]).removeprefix(" ")

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._bridge.tokenizer.decode(tokens))

    def embedding(self, token: int) -> Float[np.ndarray, " d_model"]:
        return to_numpy(self._bridge.W_E[token])

    def weight_sample(self) -> list[float]:
        """The first entries of a weight of each kind that processing changes."""
        bridge, block = self._bridge, self._bridge.blocks[self.n_layers - 1]
        attention, mlp = block.attn, block.mlp
        weights = [bridge.W_E[0], bridge.W_U[0], attention.W_Q[0, 0], attention.b_V[0]]
        weights += [attention.W_O[0, 0], mlp.W_in[0], mlp.W_out[0]]
        return [float(entry) for weight in weights for entry in weight[:2]]

    def unembed(
        self,
        stream: Float[Tensor, "run pos d_model"],
        tokens: Sequence[Sequence[int]] | None = None,
    ) -> Float[Tensor, "run pos token"]:
        """The logits of each run's own `tokens`, or of the whole vocabulary."""
        normed = self._bridge.ln_final(stream)
        if tokens is None:
            logits: Tensor = self._bridge.unembed(normed)
        else:
            ids = torch.tensor(tokens, device=self.device)
            columns, bias = self._bridge.W_U.T[ids], self._bridge.b_U[ids]
            logits = normed @ columns.transpose(1, 2) + bias[:, None]
        return logits

    def forward(
        self,
        tokens: Sequence[Sequence[int]],
        interventions: Sequence[Sequence[Intervention]],
        sites: Collection[Site],
        *,
        all_logits: bool,
        keep_cache: bool = False,
    ) -> Pass:
        """Run prompts of one length, each with its own interventions, and keep `sites`."""
        self._check_layers([*sites, *(edit.site for edits in interventions for edit in edits)])
        taps = Hooks(interventions, keep=sites)
        output = self._bridge.run_with_hooks(
            torch.tensor(tokens, device=self.device),
            fwd_hooks=taps.hooks,
            return_type="logits_and_cache" if keep_cache else "logits",
            **({} if all_logits else {"logits_to_keep": 1}),
        )
        taps.check_fired()
        logits, cache = output if keep_cache else (output, None)
        return Pass(logits, taps.kept, cache)

    def embed(self, tokens: Sequence[int]) -> Float[Tensor, "pos d_model"]:
        """The stream that enters the first block."""
        prompt = torch.tensor([tokens], device=self.device)
        stream: Tensor = self._bridge.run_with_hooks(prompt, fwd_hooks=[], stop_at_layer=0)[0]
        return stream

    def resume(self, earlier: Pass, branches: Sequence[Branch]) -> Float[Tensor, "run pos d_model"]:
        """The last block's output for branches of one length, given in the order of their layers.

        Each joins the batch at its own block, and reuses the keys and values before its positions.
        TransformerLens's own `start_at_layer` would run the earlier blocks all the same.
        """
        layers = [branch.layer for branch in branches]
        rows = [branch.row for branch in branches]
        entering = torch.stack([branch.stream for branch in branches])
        skipped = earlier.cache.get_seq_length() - entering.shape[1]
        taps = Hooks([branch.edits for branch in branches], skipped=skipped)

        stream = entering[:0]
        with self._bridge.hooks(fwd_hooks=taps.hooks):
            for layer in range(layers[0], self.n_layers):
                joined = bisect_right(layers, layer)
                stream = torch.cat([stream, entering[len(stream) : joined]])
                past = _past(earlier, layer, rows[:joined], skipped)
                output = self._bridge.blocks[layer](stream, past_key_values=past, use_cache=True)
                stream = output[0] if isinstance(output, tuple) else output
        taps.check_fired()
        return torch.cat([stream, entering[len(stream) :]])

    def _check_layers(self, sites: Sequence[Site]) -> None:
        for site in sites:
            if not 0 <= site.layer < self.n_layers:
                raise InputError(
                    f"layer {site.layer} was asked for; the model has {self.n_layers} layers"
                )


def _past(earlier: Pass, layer: int, rows: list[int], length: int) -> DynamicCache:
    """A cache of its own for each block, since the block appends to it."""
    cache, kept = DynamicCache(), earlier.cache.layers[layer]
    if length:
        chosen = rows[:1] if len(set(rows)) == 1 else rows  # a scan of one prompt needs no copies
        past = (both[chosen, :, :length] for both in (kept.keys, kept.values))
        cache.update(*(part.expand(len(rows), -1, -1, -1) for part in past), layer)
    return cache
