"""The one module that touches TransformerLens."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge
from transformers import AutoModelForCausalLM

from ..errors import InputError
from .devices import disable_tf32
from .interventions import Intervention, Site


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
        return _to_numpy(self._bridge.W_E[token])

    @torch.no_grad()
    def unembed(self, stream: Float[np.ndarray, "site d_model"]) -> Float[np.ndarray, "site vocab"]:
        """Through the final layer norm; W_U alone would leave out the folded bias."""
        tensor = torch.tensor(stream[None], device=self._device, dtype=self._bridge.cfg.dtype)
        return _to_numpy(self._bridge.unembed(self._bridge.ln_final(tensor))[0])

    @torch.no_grad()
    def forward(
        self,
        tokens: Sequence[Sequence[int]],
        interventions: Sequence[Sequence[Intervention]],
        sites: Sequence[Site],
        *,
        unembed_all: bool,
    ) -> tuple[Float[np.ndarray, "run vocab"], Float[np.ndarray, "run site d_model"]]:
        """Run prompts of one length, each with its own interventions.

        Returns the logits and the stream at `sites`, after any edit, at the last position.
        """
        fired: Counter[Site] = Counter()
        captured = np.empty((len(tokens), len(sites), self._bridge.cfg.d_model), np.float32)

        def hook_at(site: Site) -> Callable[..., Tensor]:
            def edit_and_read(stream: Tensor, hook: Any) -> Tensor:
                fired[site] += 1
                stream = stream.clone()
                for row, edits in zip(stream, interventions, strict=True):
                    for edit in edits:
                        if edit.site == site:
                            row[edit.positions.span] = edit.apply(row[edit.positions.span])
                captured[:, [read == site for read in sites]] = _to_numpy(stream[:, -1:])
                return stream

            return edit_and_read

        hooked = {*sites, *(edit.site for edits in interventions for edit in edits)}
        logits = self._bridge.run_with_hooks(
            torch.tensor(tokens, device=self._device),
            fwd_hooks=[(self._hook_name(site), hook_at(site)) for site in hooked],
            **({} if unembed_all else {"logits_to_keep": 1}),
        )
        for site in hooked:
            if fired[site] != 1:
                raise RuntimeError(f"{self._hook_name(site)} fired {fired[site]} times, not once")
        return _to_numpy(logits[:, -1]), captured

    def _hook_name(self, site: Site) -> str:
        if not 0 <= site.layer < self.n_layers:
            raise InputError(
                f"layer {site.layer} was asked for; the model has {self.n_layers} layers"
            )
        return f"blocks.{site.layer}.hook_{site.point}"


def _to_numpy(tensor: Tensor) -> np.ndarray:
    # An argmax over NaNs is a token like any other, and would pass for a wrong answer.
    if not tensor.isfinite().all():
        raise RuntimeError("the model produced values that are not finite")
    return tensor.detach().to("cpu", torch.float32, copy=True).numpy()
