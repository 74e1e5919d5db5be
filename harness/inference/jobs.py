"""The batched engine's view of a run."""

from dataclasses import dataclass, field

from .interventions import Intervention, PathPatch


@dataclass(frozen=True)
class Base:
    """What runs can share: a prompt, with the very same background interventions."""

    tokens: tuple[int, ...]
    background: tuple[Intervention, ...] = field(compare=False)
    _identities: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_identities", tuple(map(id, self.background)))


@dataclass(frozen=True)
class Job:
    """`row` is in the unedited pass. It holds the job's base, or one that starts as that does."""

    index: int
    row: int
    base: Base
    edits: tuple[Intervention, ...]
    path: PathPatch | None = None
