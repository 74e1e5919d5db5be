"""The same questions, put to each size of GPT-2."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from harness.inference.runner import Runner

from . import battery, curve, lens
from .domain import Domain
from .inputs import Inputs


@dataclass(frozen=True)
class Rung:
    """All that is asked of one model, so that a large one is loaded only once."""

    currencies: pd.DataFrame
    capitals: pd.DataFrame
    crossovers: pd.DataFrame
    capital_crossovers: pd.DataFrame
    panel: pd.DataFrame

    @property
    def panel_accuracy(self) -> "pd.Series[float]":
        """With one example, then with the most."""
        return self.panel.groupby("examples")["correct"].mean()

    @property
    def failing(self) -> set[str]:
        """Paper 3's persistent errors: currencies that are wrong at any number of examples."""
        return set(self.currencies.index[~self.currencies["correct"]])

    @property
    def wrong_with_one_example(self) -> set[str]:
        """The part of `failing` that does not depend on the later exemplars."""
        return set(self.currencies.query("examples == 1 and not correct").index)

    @property
    def failing_words(self) -> set[str]:
        return set(self.currencies["answer"][~self.currencies["correct"]])

    @property
    def failing_share(self) -> str:
        return f"{len(self.failing)}/{self.currencies.index.nunique()}"

    @property
    def failing_capitals(self) -> set[str]:
        """Paper 1's persistent errors: capitals that are wrong at every number of examples."""
        return set(self.capitals.index) - set(self.capitals.index[self.capitals["correct"]])


def climb(runner: Runner, inputs: Inputs) -> Rung:
    counts = range(1, inputs.example_counts.most + 1)
    return Rung(
        currencies=battery.by_examples(runner, inputs.currencies, counts),
        capitals=battery.by_examples(runner, inputs.capitals, counts),
        crossovers=_rival_crossovers(runner, inputs.currencies),
        capital_crossovers=_rival_crossovers(runner, inputs.capitals),
        panel=curve.ask(runner, inputs.ladder_countries, (counts[0], counts[-1])),
    )


def _rival_crossovers(runner: Runner, domain: Domain) -> pd.DataFrame:
    crossovers = lens.follow(runner, domain).crossovers
    return crossovers[crossovers["attractor"] == "rival"].set_index("subject")


def clears_at(failing: Mapping[str, bool]) -> str | None:
    """The smallest size from which a failure stays away, given the sizes from small to large."""
    sizes = list(failing)
    clear = (size for start, size in enumerate(sizes) if not any(failing[s] for s in sizes[start:]))
    return next(clear, None)
