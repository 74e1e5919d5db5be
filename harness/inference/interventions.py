"""Places in the residual stream, and the edits that a run can make there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy import ndarray
    from torch import Tensor

    from .dictionary import Dictionary


@dataclass(frozen=True)
class Site:
    """The residual stream as it enters a block, after the block's attention, or as it leaves."""

    layer: int
    point: Literal["resid_pre", "resid_mid", "resid_post"]

    def __str__(self) -> str:
        return f"blocks.{self.layer}.hook_{self.point}"


class Positions(Enum):
    """Each value is the index of the first position."""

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


def edited(
    stream: Float[Tensor, "pos d_model"], site: Site, edits: Iterable[Intervention]
) -> Float[Tensor, "pos d_model"]:
    """A copy of one prompt's stream at `site`, after those of `edits` that belong there."""
    stream = stream.clone()
    for edit in edits:
        if edit.site == site:
            stream[edit.positions.span] = edit.apply(stream[edit.positions.span])
    return stream


@dataclass(frozen=True, eq=False)
class AddVector:
    """Steering. The vector is not normalised, so dose 1 adds the whole of it."""

    site: Site
    vector: Float[ndarray, " d_model"]
    dose: float = 1.0
    positions: Positions = Positions.LAST

    def apply(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        return stream + self.dose * stream.new_tensor(self.vector)


@dataclass(frozen=True)
class ScaleFeatures:
    """Delta-mode ablation: r - decode(acts) + decode(acts with `features` scaled).

    All that the SAE fails to reconstruct stays in place, so a useless SAE does no visible harm.
    At scale 1, and where the features are silent, the stream is left exactly as it was.
    """

    dictionary: Dictionary
    features: tuple[int, ...]
    scale: float = 0.0
    positions: Positions = Positions.LAST

    @property
    def site(self) -> Site:
        return self.dictionary.site

    def apply(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        return stream + (self.scale - 1) * self.dictionary.contribution(stream, self.features)


@dataclass(frozen=True)
class Splice:
    """Replaces the stream with the SAE's reconstruction of it, errors and all."""

    dictionary: Dictionary
    positions: Positions = Positions.ALL

    @property
    def site(self) -> Site:
        return self.dictionary.site

    def apply(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        return self.dictionary.reconstruct(stream)
