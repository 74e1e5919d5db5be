"""From the model's device to the arrays that experiments work with."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def to_numpy(tensor: Tensor) -> np.ndarray:
    """A copy in float64."""
    import torch

    array = tensor.detach().cpu().to(torch.float64, copy=True).numpy()
    # An argmax over NaNs is a token like any other, and would pass for a wrong answer.
    if not np.isfinite(array).all():
        raise RuntimeError("the model produced values that are not finite")
    return array


def unmasked(scores: Tensor) -> Tensor:
    """Some models mask an attention score with -inf, and others with the lowest finite number."""
    import torch

    return ~(scores <= torch.finfo(scores.dtype).min / 2)


def scores_to_numpy(scores: Tensor) -> np.ndarray:
    """With -inf wherever they are masked."""
    seen = unmasked(scores)
    return np.where(seen.cpu().numpy(), to_numpy(scores.where(seen, 0)), -np.inf)


def to_tensor(array: np.ndarray | Tensor, like: Tensor) -> Tensor:
    """Unlike `new_tensor`, this keeps a tensor's gradient."""
    import torch

    return torch.as_tensor(array, dtype=like.dtype, device=like.device)
