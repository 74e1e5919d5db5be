"""Checks the components that are asked for against the model, and names a table's columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..analysis.patching import Component
from ..errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from ..inference.model import Model

Scanned = Iterable[Component] | Mapping[str, Iterable[Component]]


def checked(model: Model, parts: Iterable[Component]) -> list[Component]:
    """Heads that share their keys or values become the one head that those sites have."""
    parts, sharing = list(parts), model.n_heads // model.n_key_heads
    for part in parts:
        if not isinstance(part, Component):
            raise InputError(f"{part!r} is no component; make a list of them with components()")
        if part.site.point in ("attn_scores", "pattern"):
            raise InputError(f'{part.name} needs the point "z", "result", "q", "k" or "v"')
        if part.head is not None and not (part.site.has_heads and 0 <= part.head < model.n_heads):
            raise InputError(f"{part.name} was asked for, but {part.site} has no such head")
        model.require([part.site], ())

    def shared(part: Component) -> Component:
        if part.head is None or not part.site.is_shared:
            return part
        group = range(first := part.head // sharing * sharing, first + sharing)
        given = {other.head for other in parts if (other.site, other.at) == (part.site, part.at)}
        if not given.issuperset(group):
            raise InputError(
                f"heads {group[0]} to {group[-1]} of this model share {part.site}; "
                f"give all of them, and not only {part.name}"
            )
        return replace(part, head=part.head // sharing)

    return list(map(shared, parts))


def require_heads(model: Model, parts: Iterable[Component]) -> list[tuple[Component, int]]:
    found = []
    for part in checked(model, parts):
        if part.head is None or part.site.point != "z":
            raise InputError(f"{part.name} at {part.site} is no head's output, as it must be")
        found.append((part, part.head))
    return found


def columns_of(model: Model, parts: Scanned) -> dict[str, list[Component]]:
    if isinstance(parts, Mapping):
        return {name: checked(model, own) for name, own in parts.items()}
    each = [checked(model, [part]) for part in parts]
    return dict(zip(names_of(own[0] for own in each), each, strict=True))


def names_of(parts: Iterable[Component]) -> list[str]:
    names = Counter(part.name for part in parts)
    if not names:
        raise InputError("there must be at least one component")
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice, but can name only one column")
    return list(names)


def table(values: ArrayLike, columns: Iterable[str]) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    return pd.DataFrame(np.asarray(values), columns=list(columns))
