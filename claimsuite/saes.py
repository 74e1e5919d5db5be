"""Sparse autoencoders: the `sae` fixture, one SAE, and the edits that use one."""

from typing import TYPE_CHECKING

from harness.analysis.health import examine
from harness.inference.interventions import ScaleFeatures, Splice
from harness.measuring.handles import Saes

if TYPE_CHECKING:
    from harness.resources.sae import Sae

__all__ = ["Sae", "Saes", "ScaleFeatures", "Splice", "examine"]


def __getattr__(name: str) -> object:
    """`Sae` needs torch, so it is imported only when it is asked for."""
    if name != "Sae":
        raise AttributeError(name)
    from harness.resources.sae import Sae

    return Sae
