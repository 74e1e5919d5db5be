"""The one module that touches TransformerLens."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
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
from .arrays import to_numpy
from .devices import disable_tf32
from .interventions import Intervention, Site, edited


@dataclass(frozen=True)
class Pass:
    """`logits` may hold the last position alone. `cache` has the keys and values, if kept."""

    logits: Float[Tensor, "run pos vocab"]
    streams: dict[Site, Float[Tensor, "run pos d_model"]]
    cache: Any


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
        self._device = device
        self.n_layers: int = self._bridge.cfg.n_layers

    def prompt_tokens(self, prompt: str) -> list[int]:
        """With BOS in front."""
        tokens: list[int] = self._bridge.to_tokens(prompt, truncate=False)[0].tolist()
        if len(tokens) > self._bridge.cfg.n_ctx:
            limit = self._bridge.cfg.n_ctx
            raise InputError(f"a prompt has {len(tokens)} tokens; the model takes {limit}")
        return tokens

    def first_token(self, word: str) -> int:
        """The token on which a word is scored: its first, after a space."""
        return int(self._bridge.tokenizer.encode(f" {word}", add_special_tokens=False)[0])

    def token_text(self, token: int) -> str:
        return str(self._bridge.tokenizer.decode([token])).removeprefix(" ")

    def embedding(self, token: int) -> Float[np.ndarray, " d_model"]:
        return to_numpy(self._bridge.W_E[token])

    @torch.no_grad()
    def unembed(self, stream: Float[Tensor, "run pos d_model"]) -> Float[Tensor, "run pos vocab"]:
        """Through the final layer norm; W_U alone would leave out the folded bias."""
        logits: Tensor = self._bridge.unembed(self._bridge.ln_final(stream))
        return logits

    @torch.no_grad()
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
        streams: dict[Site, Tensor] = {}
        fired: Counter[Site] = Counter()

        def edit_and_keep(site: Site, stream: Tensor) -> Tensor:
            fired[site] += 1
            rows = zip(stream, interventions, strict=True)
            streams[site] = torch.stack([edited(row, site, edits) for row, edits in rows])
            return streams[site]

        hooked = {*sites, *(edit.site for edits in interventions for edit in edits)}
        # In this order, a block's input is edited before its middle takes note of it.
        in_order = sorted(hooked, key=lambda site: site.point == "resid_mid")
        output = self._bridge.run_with_hooks(
            torch.tensor(tokens, device=self._device),
            fwd_hooks=[hook for site in in_order for hook in self._hooks(site, edit_and_keep)],
            return_type="logits_and_cache" if keep_cache else "logits",
            **({} if all_logits else {"logits_to_keep": 1}),
        )
        for site in hooked:
            if fired[site] != 1:
                raise RuntimeError(f"{site} fired {fired[site]} times, not once")
        logits, cache = output if keep_cache else (output, None)
        return Pass(logits, streams, cache)

    @torch.no_grad()
    def resume(
        self,
        earlier: Pass,
        rows: Sequence[int],
        site: Site,
        stream: Float[Tensor, "run pos d_model"],
        *,
        all_logits: bool,
    ) -> Float[Tensor, "run pos vocab"]:
        """The logits, had `rows` of an earlier pass held `stream` between two blocks.

        A stream of one position stands for the last: the others' keys and values are reused.
        TransformerLens's own `start_at_layer` would run the earlier blocks all the same.
        """
        first = site.layer + (site.point == "resid_post")
        for layer in range(first, self.n_layers):
            options = {}
            if stream.shape[1] == 1:
                past, cache = earlier.cache.layers[layer], DynamicCache()
                cache.update(past.keys[list(rows), :, :-1], past.values[list(rows), :, :-1], layer)
                options = {"past_key_values": cache, "use_cache": True}
            output = self._bridge.blocks[layer](stream, **options)
            stream = output[0] if isinstance(output, tuple) else output
        return self.unembed(stream if all_logits else stream[:, -1:])

    def _hooks(
        self, site: Site, visit: Callable[[Site, Tensor], Tensor]
    ) -> list[tuple[str, Callable[..., Tensor | None]]]:
        if not 0 <= site.layer < self.n_layers:
            raise InputError(
                f"layer {site.layer} was asked for; the model has {self.n_layers} layers"
            )
        if site.point != "resid_mid":
            return [(str(site), lambda stream, hook: visit(site, stream))]

        # What hook_resid_mid returns reaches the MLP but not the skip connection. So the change
        # goes into the attention's output, which reaches both.
        entering: list[Tensor] = []

        def add_change(attention: Tensor, hook: Any) -> Tensor:
            middle = entering[-1] + attention
            return attention + (visit(site, middle) - middle)

        return [
            (str(Site(site.layer, "resid_pre")), lambda stream, hook: entering.append(stream)),
            (f"blocks.{site.layer}.hook_attn_out", add_change),
        ]
