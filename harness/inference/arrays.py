"""From the model's device to the arrays that experiments work with."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def to_numpy(tensor: Tensor) -> np.ndarray:
    array = tensor.detach().cpu().numpy().astype(np.float64)
    # An argmax over NaNs is a token like any other, and would pass for a wrong answer.
    if not np.isfinite(array).all():
        raise RuntimeError("the model produced values that are not finite")
    return array


def to_tensor(array: np.ndarray | Tensor, like: Tensor) -> Tensor:
    """Unlike `new_tensor`, this keeps a tensor's gradient."""
    import torch

    return torch.as_tensor(array, dtype=like.dtype, device=like.device)
