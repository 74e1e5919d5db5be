"""Experiment 5.1: which single features carry a class of error?

Every feature that is active on an error prompt is ablated on each of the class's items. The
shortlist, leave-one-out and the rescan are then choices of rows and columns in that one table.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from harness.inference.interventions import ScaleFeatures
from harness.inference.runner import Runner
from harness.inference.sites import Positions

from . import panel
from .inputs import Inputs

if TYPE_CHECKING:
    from harness.resources.sae import Sae


@dataclass(frozen=True)
class Search:
    """A scan under one reading. Its frames have a row for each feature and a column for each item.

    `effects` is the change in margin when the feature alone is removed.
    """

    inputs: Inputs
    activations: pd.DataFrame
    control_means: pd.Series[float]
    effects: pd.DataFrame
    absolute_difference: bool = False
    either_way: bool = False

    @property
    def ranking(self) -> list[int]:
        """The features that are more active on errors than on controls, by how much."""
        difference = self.activations.mean(axis=1) - self.control_means
        if self.absolute_difference:
            difference = difference.abs()
        return difference[difference > 0].sort_values(ascending=False, kind="stable").index.tolist()

    @property
    def shortlist(self) -> list[int]:
        return self.ranking[: self.inputs.shortlist_rule.length]

    @property
    def active(self) -> list[int]:
        """The rescan's candidates."""
        return self.activations.index[(self.activations > 0).any(axis=1)].tolist()

    @property
    def support(self) -> pd.Series[int]:
        """On how many items each feature has a large enough effect."""
        return (self._strengths >= self.inputs.causal_scan.min_effect).sum(axis=1)

    def admit(self, candidates: list[int], min_items: int | None = None) -> list[int]:
        """Those with enough support, strongest first."""
        supported = self.support.loc[candidates] >= (min_items or self.inputs.causal_scan.min_items)
        strengths = self._strengths.loc[candidates][supported].mean(axis=1)
        strongest = strengths.sort_values(ascending=False, kind="stable").index.tolist()
        return strongest[: self.inputs.admission_rule.most_kept]

    @property
    def admitted(self) -> list[int]:
        return self.admit(self.shortlist)

    @property
    def strictly_admitted(self) -> list[int]:
        return self.admit(self.shortlist, self.inputs.stricter_criterion.min_items)

    @property
    def always_admitted(self) -> set[int]:
        """Those that are still found, shortlist and all, whichever item is held out."""
        return set(self.admitted).intersection(
            *(self._without(subject).admitted for subject in self.effects.columns)
        )

    def largest_effects(self, candidates: list[int]) -> pd.Series[float]:
        """For each candidate, the size of its largest effect on any item."""
        return self.effects.loc[candidates].abs().max(axis=1)

    def largest_effect(self, candidates: list[int]) -> float | None:
        return max(self.largest_effects(candidates), default=None)

    def details(self, features: list[int]) -> pd.DataFrame:
        """A row for each feature: its place in the ranking, its activations and its effects."""
        ranks = {feature: rank for rank, feature in enumerate(self.ranking, start=1)}
        summary = pd.DataFrame(
            {"shortlist_rank": ranks, "support": self.support, "on_controls": self.control_means}
        )
        parts = [
            summary,
            self.activations.add_suffix(" activation"),
            self.effects.add_suffix(" effect"),
        ]
        return pd.concat(parts, axis=1).loc[features].rename_axis("feature")

    @property
    def _strengths(self) -> pd.DataFrame:
        return self.effects.abs() if self.either_way else -self.effects

    def _without(self, subject: str) -> Search:
        return replace(
            self,
            activations=self.activations.drop(columns=subject),
            effects=self.effects.drop(columns=subject),
        )


@dataclass(frozen=True)
class Scan:
    """`features` is for the record: all that were scanned, under the primary reading."""

    readings: dict[str, Search]
    features: pd.DataFrame

    @property
    def primary(self) -> Search:
        return self.readings["primary"]


def scan(
    runner: Runner, inputs: Inputs, dictionary: Sae, kind: str, named: tuple[int, ...]
) -> Scan:
    """`named` features are measured for the record even if they are silent. That admits none."""
    items = panel.errors(inputs, kind)
    on_errors = panel.activations(runner, dictionary, items)
    on_controls = panel.activations(runner, dictionary, panel.controls(inputs, kind)).mean(axis=1)
    scanned = sorted({*on_errors.index[(on_errors > 0).any(axis=1)], *named})
    # Features that only the controls use can reach a shortlist by absolute difference.
    known = sorted({*scanned, *on_controls.index[on_controls > 0]})

    def effects(positions: Positions) -> pd.DataFrame:
        table = pd.DataFrame(0.0, index=known, columns=on_errors.columns)
        edits = [ScaleFeatures(dictionary, (feature,), 0, positions) for feature in scanned]
        if edits:
            table.loc[scanned] = panel.margin_changes(runner, edits, items)
        return table

    last, everywhere = effects(Positions.LAST), effects(Positions.AFTER_BOS)
    primary = Search(inputs, on_errors.loc[known], on_controls.loc[known], last)
    readings = {
        "primary": primary,
        "shortlist by absolute difference": replace(primary, absolute_difference=True),
        "the margin may move either way": replace(primary, either_way=True),
        panel.EVERYWHERE: replace(primary, effects=everywhere),
    }
    return Scan(readings, primary.details(scanned))
