"""Finding and testing circuits of heads and MLPs."""

from harness.analysis.patching import EMBEDDING, Component, heads, mlps, patched_runs

__all__ = ["EMBEDDING", "Component", "heads", "mlps", "patched_runs"]
