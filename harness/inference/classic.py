"""The adapter for TransformerLens 2 and 3, whose models are loaded as HookedTransformer."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from transformers import AutoTokenizer

from ..errors import InputError, first_line, shortened
from ..versions.support import describe


def boot_hooked(folder: Path, weights: Any, *, device: str, processed: bool) -> Any:
    """The steps of `from_pretrained`, which itself takes neither a folder nor a revision."""
    from transformer_lens import HookedTransformer
    from transformer_lens import loading_from_pretrained as loading

    try:
        config = loading.get_pretrained_model_config(
            str(folder), fold_ln=processed, device=device, dtype=weights.dtype
        )
        state = loading.get_pretrained_state_dict(str(folder), config, weights, dtype=weights.dtype)
    except (AttributeError, NotImplementedError, ValueError) as error:
        raise InputError(
            f"{folder}: {describe('transformer-lens', 'transformers')} can't load this "
            f"{weights.config.model_type} model ({shortened(first_line(error))}); "
            "pip install --upgrade transformer-lens"
        ) from error
    model = HookedTransformer(config, AutoTokenizer.from_pretrained(folder), move_to_device=False)
    steps = ("fold_ln", "center_writing_weights", "center_unembed", "fold_value_biases")
    model.load_and_process_state_dict(state, **dict.fromkeys(steps, processed))
    model.move_model_modules_to_device()

    # The two parts of a TransformerBridge that the harness reads, and a HookedTransformer lacks.
    vars(model)["original_model"] = _config_alone(weights.config)
    cap = partial(_soft_cap, getattr(config, "output_logits_soft_cap", 0))
    model.adapter = SimpleNamespace(apply_output_logits_transform=cap)
    return model.eval().requires_grad_(False)


def _config_alone(config: Any) -> torch.nn.Module:
    """transformers's weights have been copied, and need not stay in memory."""
    shell = torch.nn.Module().eval()
    shell.config = config
    return shell


def _soft_cap(limit: float, logits: torch.Tensor) -> torch.Tensor:
    return limit * torch.tanh(logits / limit) if limit > 0 else logits
