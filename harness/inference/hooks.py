"""TransformerLens hooks that edit activations and keep them, and that notice if they don't fire."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from .interventions import Intervention, edited
from .sites import Site

if TYPE_CHECKING:
    from torch import Tensor

Hook = tuple[str, Callable[..., "Tensor | None"]]


class Hooks:
    """For one pass over a batch, with each row's own edits."""

    def __init__(
        self, edits: Sequence[Sequence[Intervention]], keep: Collection[Site] = (), skipped: int = 0
    ) -> None:
        self.kept: dict[Site, Tensor] = {}
        self._edits, self._keep, self._skipped = edits, keep, skipped
        self._rows: dict[Site, set[int]] = defaultdict(set)
        for row, own in enumerate(edits):
            for edit in own:
                self._rows[edit.site].add(row)
        self._sites = sorted({*keep, *self._rows})
        self._fired: Counter[Site] = Counter()

    @property
    def hooks(self) -> list[Hook]:
        return [hook for site in self._sites for hook in self._hooks_at(site)]

    def check_fired(self) -> None:
        for site in self._sites:
            if self._fired[site] != 1:
                raise RuntimeError(f"{site} fired {self._fired[site]} times, not once")

    def _visit(self, site: Site, batch: Tensor) -> Tensor:
        self._fired[site] += 1
        if rows := self._rows.get(site):
            before, batch = batch, batch.clone()
            for row in rows:
                batch[row] = edited(before[row], site, self._edits[row], self._skipped)
        if site in self._keep:
            self.kept[site] = batch.clone()  # some models go on to add to it in place
        return batch

    def _hooks_at(self, site: Site) -> list[Hook]:
        if site.point == "resid_mid":
            return self._hooks_at_middle(site)

        def visit(batch: Tensor, hook: Any) -> Tensor:
            if site.point in ("attn_scores", "pattern"):  # these have the head before the position
                return self._visit(site, batch.transpose(1, 2)).transpose(1, 2)
            return self._visit(site, batch)

        return [(str(site), visit)]

    def _hooks_at_middle(self, site: Site) -> list[Hook]:
        """What hook_resid_mid returns reaches the MLP but not the skip connection.

        So the change goes into the attention's output, which reaches both.
        """
        entering: list[Tensor] = []

        def add_change(attention: Tensor, hook: Any) -> Tensor:
            middle = entering[-1] + attention
            return attention + (self._visit(site, middle) - middle)

        return [
            (str(Site(site.layer, "resid_pre")), lambda stream, hook: entering.append(stream)),
            (f"blocks.{site.layer}.hook_attn_out", add_change),
        ]
