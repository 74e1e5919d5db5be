"""Experiment 5.0: does the model still answer as before on an SAE's reconstruction?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from harness.inference.interventions import Splice
from harness.inference.runner import Runner
from harness.inference.sites import Positions

from . import panel
from .inputs import Inputs

if TYPE_CHECKING:
    from harness.resources.sae import Sae


def splice(runner: Runner, inputs: Inputs, dictionary: Sae) -> pd.DataFrame:
    trials = [
        ({"positions": positions.name}, item, Splice(dictionary, positions))
        for positions in (Positions.ALL, Positions.AFTER_BOS, Positions.LAST)
        for item in panel.everything(inputs)
    ]
    return panel.measure(runner, trials)


@dataclass(frozen=True)
class Gate:
    """One layer's splice, under one reading. `errors` has a column `kept`."""

    errors: pd.DataFrame
    controls: pd.DataFrame

    @property
    def retention(self) -> float:
        return float(self.errors["kept"].mean())

    @property
    def control_accuracy(self) -> float:
        return float(self.controls["correct"].mean())

    @property
    def flipped_margins(self) -> list[float]:
        """The sizes of the base margins of the items whose winner changed."""
        return self.errors["base"][~self.errors["kept"]].abs().tolist()


def readings(spliced: pd.DataFrame) -> dict[str, Gate]:
    def gate(positions: Positions, *, by_top_token: bool = False) -> Gate:
        rows = spliced[spliced["positions"] == positions.name]
        errors = rows[rows["kind"] != "control"]
        kept = (
            errors["same_top"] if by_top_token else (errors["base"] > 0) == (errors["edited"] > 0)
        )
        return Gate(errors.assign(kept=kept), rows[rows["kind"] == "control"])

    return {
        "primary": gate(Positions.ALL),
        "the winner is the top token": gate(Positions.ALL, by_top_token=True),
        "spliced everywhere but at BOS": gate(Positions.AFTER_BOS),
        "spliced at the last position": gate(Positions.LAST),
    }
