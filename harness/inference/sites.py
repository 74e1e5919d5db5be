"""Places in the model, and in a prompt."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

# In the order in which a block computes them.
Point = Literal["resid_pre", "attn_scores", "pattern", "z", "resid_mid", "mlp_out", "resid_post"]
ATTENTION_POINTS = ("attn_scores", "pattern", "z")


@dataclass(frozen=True)
class Site:
    """An activation of one block, by TransformerLens's name for it.

    Its shape is [pos, d_model], but for `z`, which is [pos, head, d_head], and for `attn_scores`
    and `pattern`, which are [query, head, key].
    """

    layer: int
    point: Point

    def __str__(self) -> str:
        return f"blocks.{self.layer}.{'attn.' * (self.point in ATTENTION_POINTS)}hook_{self.point}"

    def __lt__(self, other: Site) -> bool:
        points = get_args(Point)
        return (self.layer, points.index(self.point)) < (other.layer, points.index(other.point))

    @property
    def between_blocks(self) -> bool:
        return self.point in ("resid_pre", "resid_post")


@dataclass(frozen=True)
class Positions:
    """A prompt's positions from `start` to its end. A start of -1 is the last position."""

    start: int

    LAST: ClassVar[Positions]
    ALL: ClassVar[Positions]
    AFTER_BOS: ClassVar[Positions]

    @property
    def name(self) -> str:
        return {-1: "LAST", 0: "ALL", 1: "AFTER_BOS"}.get(self.start, f"FROM_{self.start}")

    def span(self, skipped: int = 0) -> slice:
        """Within an activation that lacks the first `skipped` positions."""
        return slice(self.start if self.start < 0 else max(self.start - skipped, 0), None)


Positions.LAST, Positions.ALL, Positions.AFTER_BOS = map(Positions, (-1, 0, 1))
