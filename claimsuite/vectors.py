"""Difference-of-means vectors and their geometry."""

from harness.analysis.vectors import Contrast, cosine, subspace_energy

__all__ = ["Contrast", "cosine", "subspace_energy"]
