"""Places in the residual stream, and the edits that a run can make there."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy import ndarray
    from torch import Tensor


@dataclass(frozen=True)
class Site:
    """The residual stream as it enters or leaves a block."""

    layer: int
    point: Literal["resid_pre", "resid_post"]


class Positions(Enum):
    LAST = -1
    ALL = 0
    AFTER_BOS = 1

    @property
    def span(self) -> slice:
        return slice(self.value, None)


class Intervention(Protocol):
    @property
    def site(self) -> Site: ...

    @property
    def positions(self) -> Positions: ...

    def apply(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        """The edited stream, given the stream at the chosen positions."""


@dataclass(frozen=True, eq=False)
class AddVector:
    """Steering. The vector is not normalised, so dose 1 adds the whole of it."""

    site: Site
    vector: Float[ndarray, " d_model"]
    dose: float = 1.0
    positions: Positions = Positions.LAST

    def apply(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        return stream + self.dose * stream.new_tensor(self.vector)
