"""Lends TransformerLens's own object to a script, in the state that a script expects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_SWITCHES = ("use_attn_result", "use_split_qkv_input", "use_attn_in", "use_hook_mlp_in")


@contextmanager
def lent(bridge: Any, *, bos: bool) -> Iterator[Any]:
    """The weights take gradients meanwhile. What scripts switch on and never off is put back."""
    config, tokenizer = bridge.cfg, bridge.tokenizer
    usual_bos, padding = config.default_prepend_bos, (tokenizer.padding_side, tokenizer.pad_token)
    gradients, precision = torch.is_grad_enabled(), torch.get_float32_matmul_precision()
    config.default_prepend_bos = bos
    bridge.requires_grad_(True)
    try:
        yield bridge
    finally:
        bridge.zero_grad()
        bridge.requires_grad_(False)
        bridge.clear_contexts()
        for switch in _SWITCHES:
            if getattr(config, switch):
                getattr(bridge, f"set_{switch}")(False)
        config.default_prepend_bos = usual_bos
        tokenizer.padding_side, tokenizer.pad_token = padding
        torch.set_grad_enabled(gradients)
        torch.set_float32_matmul_precision(precision)
