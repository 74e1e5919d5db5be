"""The edits that a run can make. Each is a frozen value, which either engine can carry out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from .arrays import to_tensor
from .sites import Positions, Site

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy import ndarray
    from torch import Tensor

    from ..resources.sae import Sae


class Intervention(Protocol):
    @property
    def site(self) -> Site: ...

    @property
    def positions(self) -> Positions: ...

    def apply(self, activation: Float[Tensor, "pos ..."], /) -> Float[Tensor, "pos ..."]:
        """The edited activation, which must treat each position on its own.

        An engine may leave out the first few of `positions`, if the edit changes nothing there.
        """


def edited(
    activation: Float[Tensor, "pos ..."],
    site: Site,
    edits: Iterable[Intervention],
    skipped: int = 0,
) -> Float[Tensor, "pos ..."]:
    """One prompt's activation at `site`, after those of `edits` that belong there."""
    for edit in edits:
        if edit.site == site:
            span = edit.positions.span(skipped)
            changed = edit.apply(activation[span])
            activation = activation.clone()
            activation[span] = changed
    return activation


@dataclass(frozen=True, eq=False)
class AddVector:
    """Steering. The vector is not normalised, so dose 1 adds the whole of it."""

    site: Site
    vector: Float[ndarray | Tensor, " d_model"]
    dose: float = 1.0
    positions: Positions = Positions.LAST

    def apply(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        return stream + self.dose * to_tensor(self.vector, like=stream)


@dataclass(frozen=True, eq=False)
class ProjectOut:
    """Directional ablation: removes the stream's component along a vector."""

    site: Site
    vector: Float[ndarray, " d_model"]
    positions: Positions = Positions.LAST

    def apply(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        vector = to_tensor(self.vector, like=stream)
        return stream - (stream @ vector / (vector @ vector))[:, None] * vector


@dataclass(frozen=True)
class ScaleHead:
    """Scales a head's output. Processed weights keep its value bias out of what is scaled."""

    layer: int
    head: int
    scale: float = 0.0
    positions: Positions = Positions.ALL

    @property
    def site(self) -> Site:
        return Site(self.layer, "z")

    def apply(self, z: Float[Tensor, "pos head d_head"]) -> Float[Tensor, "pos head d_head"]:
        z = z.clone()
        z[:, self.head] *= self.scale
        return z


@dataclass(frozen=True, eq=False)
class Patch:
    """Puts in another run's activation, or one head's part of it. Their ends are aligned."""

    site: Site
    source: Float[ndarray, "pos ..."]
    head: int | None = None
    positions: Positions = Positions.ALL

    def apply(self, activation: Float[Tensor, "pos ..."]) -> Float[Tensor, "pos ..."]:
        part = slice(None) if self.head is None else self.head
        source = self.source[len(self.source) - len(activation) :, part]
        activation = activation.clone()
        activation[:, part] = to_tensor(source, like=activation)
        return activation


@dataclass(frozen=True)
class CutEdges:
    """Stops a head from attending to the positions in `keys`.

    With `renormalise` the attention goes to the other positions; without, it is lost.
    """

    layer: int
    head: int
    keys: tuple[int, ...]
    renormalise: bool = True
    positions: Positions = Positions.LAST

    @property
    def site(self) -> Site:
        return Site(self.layer, "attn_scores" if self.renormalise else "pattern")

    def apply(self, attention: Float[Tensor, "pos head key"]) -> Float[Tensor, "pos head key"]:
        attention = attention.clone()
        attention[:, self.head, list(self.keys)] = float("-inf") if self.renormalise else 0
        return attention


@dataclass(frozen=True)
class ScaleFeatures:
    """Delta-mode ablation: r - decode(acts) + decode(acts with `features` scaled).

    All that the SAE fails to reconstruct stays in place, so a useless SAE does no visible harm.
    At scale 1, and where the features are silent, the stream is left exactly as it was.
    """

    dictionary: Sae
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

    dictionary: Sae
    positions: Positions = Positions.ALL

    @property
    def site(self) -> Site:
        return self.dictionary.site

    def apply(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        return self.dictionary.reconstruct(stream)
