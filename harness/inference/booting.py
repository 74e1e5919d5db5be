"""From a model's folder to TransformerLens's object for it."""

from pathlib import Path
from typing import Any

import torch
import transformer_lens  # noqa: F401 (slow, so not left until a model is loaded)
from transformers import AutoModelForCausalLM

from ..errors import InputError, first_line
from ..resources.devices import disable_tf32, is_out_of_memory
from ..versions.support import dtype_keyword, uses_hooked_transformer
from .classic import boot_hooked


def read_weights(folder: Path, dtype: str, **options: Any) -> Any:
    """transformers's own model. A `dtype` of "auto" is that of the files."""
    options[dtype_keyword()] = dtype if dtype == "auto" else getattr(torch, dtype)
    try:
        weights, loading = AutoModelForCausalLM.from_pretrained(
            folder, output_loading_info=True, trust_remote_code=False, **options
        )
    except ValueError as error:
        raise InputError(
            f"{folder}: transformers can't load it as a decoder ({first_line(error)})"
        ) from error
    # transformers fills a missing tensor with random numbers, and TransformerLens mutes it.
    if missing := sorted(loading["missing_keys"]):
        raise InputError(f"{folder}: the weights lack {len(missing)} tensors, such as {missing[0]}")
    return weights


def boot(folder: Path, *, device: str, dtype: str, processed: bool) -> Any:
    disable_tf32()
    weights = read_weights(folder, dtype, attn_implementation="eager")
    if uses_hooked_transformer():
        return boot_hooked(folder, weights, device=device, processed=processed)
    from transformer_lens.model_bridge import TransformerBridge

    family = weights.config.model_type
    try:
        bridge = TransformerBridge.boot_transformers(str(folder), hf_model=weights, device=device)
    except ValueError as error:
        raise InputError(
            f"{folder}: TransformerLens can't load this {family} model ({first_line(error)})"
        ) from error
    if not bridge.adapter.supports_causal_loss or bridge.cfg.attention_dir != "causal":
        raise InputError(f"{folder}: this {family} model is no decoder that reads left to right")
    if processed:
        try:
            bridge.enable_compatibility_mode(disable_warnings=True)
        except (RuntimeError, ValueError) as error:
            if is_out_of_memory(error):
                raise
            raise InputError(
                f"TransformerLens can't process the weights of this {family} model "
                f"({first_line(error)}); set processed = false"
            ) from error
    # Frozen, so that a pass builds a graph only if an intervention asks for a gradient.
    bridge.requires_grad_(False)
    return bridge


def unembed(bridge: Any, stream: torch.Tensor, tokens: torch.Tensor | None = None) -> torch.Tensor:
    """The model's last steps: its final norm, its unembedding, and any scaling or soft cap."""
    normed = bridge.ln_final(stream)
    if tokens is None:
        logits = bridge.unembed(normed)
    else:
        logits = normed @ bridge.W_U.T[tokens].transpose(1, 2) + bridge.b_U[tokens][:, None]
    capped: torch.Tensor = bridge.adapter.apply_output_logits_transform(logits)
    return capped
