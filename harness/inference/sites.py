"""Places in the model, and in a prompt."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

from ..errors import InputError

# In the order in which a block computes them.
Point = Literal["resid_pre", "attn_scores", "pattern", "z", "resid_mid", "mlp_out", "resid_post"]
POINTS: tuple[Point, ...] = get_args(Point)
ATTENTION_POINTS = ("attn_scores", "pattern", "z")


@dataclass(frozen=True)
class Site:
    """An activation of one block, by TransformerLens's name for it. Layers count from 0.

        Site(8, "resid_post")       # blocks.8.hook_resid_post

    For one prompt, the points and their shapes are:

        resid_pre       [pos, d_model]          the residual stream as it enters the block
        attn_scores     [query, head, key]      attention before the softmax; -inf where masked
        pattern         [query, head, key]      attention after the softmax
        z               [pos, head, d_head]     each head's output, before the output matrix
        resid_mid       [pos, d_model]          the stream after attention, before the MLP
        mlp_out         [pos, d_model]          what the MLP adds to the stream
        resid_post      [pos, d_model]          the stream as it leaves the block

    A site that a model lacks is refused by name. `runner.model.has(site)` tells you beforehand.
    """

    layer: int
    point: Point

    def __post_init__(self) -> None:
        if self.point not in POINTS:
            raise InputError(f'"{self.point}" is no point of a block; choose {", ".join(POINTS)}')

    def __str__(self) -> str:
        return f"blocks.{self.layer}.{'attn.' * (self.point in ATTENTION_POINTS)}hook_{self.point}"

    def __lt__(self, other: Site) -> bool:
        return (self.layer, POINTS.index(self.point)) < (other.layer, POINTS.index(other.point))

    @property
    def between_blocks(self) -> bool:
        return self.point in ("resid_pre", "resid_post")


@dataclass(frozen=True)
class Positions:
    """A prompt's positions from `start` to its end. BOS, if there is one, is position 0.

    Positions.LAST          # the last token alone
    Positions.ALL           # every token, BOS included
    Positions.AFTER_BOS     # every token but BOS; on a model without BOS, every token
    Positions(1)            # every token but the first, whatever that is
    Positions(-3)           # the last three tokens
    """

    start: int
    after_bos: bool = False

    LAST: ClassVar[Positions]
    ALL: ClassVar[Positions]
    AFTER_BOS: ClassVar[Positions]

    @property
    def name(self) -> str:
        if self.after_bos:
            return "AFTER_BOS"
        return {-1: "LAST", 0: "ALL"}.get(self.start, f"FROM_{self.start}")

    def span(self, skipped: int = 0) -> slice:
        """Within an activation that lacks the first `skipped` positions."""
        return slice(self.start if self.start < 0 else max(self.start - skipped, 0), None)


Positions.LAST, Positions.ALL = Positions(-1), Positions(0)
Positions.AFTER_BOS = Positions(1, after_bos=True)
