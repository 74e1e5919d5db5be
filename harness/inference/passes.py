"""A finished pass through the model, and the places where other runs part from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .interventions import Intervention
from .sites import Site

if TYPE_CHECKING:
    from jaxtyping import Float
    from torch import Tensor

    from .resuming import BlockCall, Past


@dataclass(frozen=True)
class Pass:
    """`logits` may hold the last position alone, or none. `past` and `calls` are for resuming."""

    logits: Float[Tensor, "run pos vocab"]
    activations: dict[Site, Float[Tensor, "run pos ..."]]
    past: Past
    calls: list[BlockCall]

    @property
    def length(self) -> int:
        return next(iter(self.activations.values())).shape[1]


@dataclass(frozen=True)
class Branch:
    """Where a run parts from `row` of an earlier pass.

    `stream` enters block `layer`, and holds the prompt's last positions. `edits` are still to come.
    If that block's `z` is known already, its attention need not be computed.
    """

    row: int
    layer: int
    stream: Float[Tensor, "pos d_model"]
    edits: tuple[Intervention, ...]
    z: Float[Tensor, "pos head d_head"] | None = None

    @property
    def order(self) -> tuple[int, bool]:
        return self.layer, self.z is not None


@dataclass(frozen=True)
class Detour:
    """Where a path's senders part from `row` of an earlier pass: in block `layer`, from `start`.

    The positions of `edits` count from `start`.
    """

    row: int
    layer: int
    start: int
    edits: tuple[Intervention, ...]
