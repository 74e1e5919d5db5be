"""Experiment 5.2: scale each arm's features down, and watch both classes and the controls."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from harness.errors import NotApplicable
from harness.inference.interventions import ScaleFeatures
from harness.inference.runner import Runner
from harness.inference.sites import Positions

from . import panel
from .inputs import Inputs

if TYPE_CHECKING:
    from harness.resources.sae import Sae


@dataclass(frozen=True)
class Arm:
    """`kind` is the class of error that counts as the arm's own."""

    name: str
    kind: str
    features: tuple[int, ...]


@dataclass(frozen=True)
class ArmResult:
    """One arm's rows, at every scale."""

    arm: Arm
    rows: pd.DataFrame

    def items(self, kind: str) -> pd.DataFrame:
        """A class's items with the features removed altogether."""
        return self._removed[self._removed["kind"] == kind].set_index("subject")

    @property
    def own_delta(self) -> float:
        return float(self.items(self.arm.kind)["delta"].mean())

    @property
    def cross_delta(self) -> float:
        (other,) = panel.ATTRACTORS.keys() - {self.arm.kind}
        return float(self.items(other)["delta"].mean())

    @property
    def kl(self) -> float:
        return float(self._removed["kl"].mean())

    @property
    def dose_response(self) -> pd.Series[float]:
        """The mean change on its own class, from scale 1 down to 0."""
        own = self.rows[self.rows["kind"] == self.arm.kind]
        return own.groupby("scale")["delta"].mean().sort_index(ascending=False)

    @property
    def _removed(self) -> pd.DataFrame:
        return self.rows[self.rows["scale"] == 0]


@dataclass(frozen=True)
class Grid:
    """All arms, under one reading of where features are ablated."""

    arms: tuple[Arm, ...]
    rows: pd.DataFrame

    def __getitem__(self, name: str) -> ArmResult:
        for arm in self.arms:
            if arm.name == name:
                return ArmResult(arm, self.rows[self.rows["arm"] == name])
        raise NotApplicable(f"This release offers no feature for the {name} arm.")

    def control_accuracy(self) -> float:
        """The lowest of any arm and scale."""
        controls = self.rows[self.rows["kind"] == "control"]
        return float(controls.groupby(["arm", "scale"])["correct"].mean().min())


@dataclass(frozen=True)
class Ablations:
    arms: tuple[Arm, ...]
    rows: pd.DataFrame

    @property
    def readings(self) -> dict[str, Grid]:
        return {
            reading: Grid(self.arms, self.rows[self.rows["positions"] == positions.name])
            for reading, positions in POSITIONS.items()
        }


POSITIONS = {"primary": Positions.LAST, panel.EVERYWHERE: Positions.AFTER_BOS}


def ablate(runner: Runner, inputs: Inputs, dictionary: Sae, arms: tuple[Arm, ...]) -> Ablations:
    """Besides `panel.measure`'s columns, `activation` is the highest of the arm's features."""
    items = panel.everything(inputs)
    trials: list[panel.Trial] = []
    for positions in POSITIONS.values():
        activations = panel.activations(runner, dictionary, items, positions)
        for arm in arms:
            highest = activations.reindex(list(arm.features)).max()
            for scale in inputs.ablation.scales:
                edit = ScaleFeatures(dictionary, arm.features, scale, positions)
                labels = {"positions": positions.name, "arm": arm.name, "scale": scale}
                trials += [
                    (labels | {"activation": activation}, item, edit)
                    for item, activation in zip(items, highest, strict=True)
                ]
    return Ablations(arms, panel.measure(runner, trials))
