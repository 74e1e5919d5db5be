"""A few numbers that stand for a large tensor in a fingerprint."""

from collections.abc import Iterable

import numpy as np
import torch

SKETCH_SIZE = 3


def total(tensors: Iterable[torch.Tensor]) -> float:
    """NumPy adds in float64 without a float64 copy, but knows no bfloat16."""
    widened = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor for tensor in tensors)
    return sum(float(tensor.detach().cpu().numpy().sum(dtype=np.float64)) for tensor in widened)


def directions(size: int) -> np.ndarray:
    """Unit vectors that look random, but depend on no library's random numbers."""
    waves = np.cos(np.arange(1, SKETCH_SIZE + 1)[:, None] * np.arange(size) ** 2)
    return np.asarray(waves / np.linalg.norm(waves, axis=1, keepdims=True))


def sketch(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Each row's mean and a few projections, which are about as noisy as one of its entries."""
    return np.concatenate([[row.mean(), *directions(len(row)) @ row] for row in rows])
