"""Paper 1's in-context curve: a panel of countries at each number of examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from claimsuite import Runner

from .battery import score_trials
from .domain import Domain
from .statistics import McNemar


@dataclass(frozen=True)
class Curve:
    """`answers` has a row for each item and number of examples; `summary`, for each number."""

    answers: pd.DataFrame
    summary: pd.DataFrame

    def at(self, examples: int) -> pd.DataFrame:
        return self.answers[self.answers["examples"] == examples]

    def gain(self, examples: int) -> McNemar:
        """Against no examples, over the items that are still asked."""
        after = self.at(examples)["correct"]
        return McNemar.between(self.at(0)["correct"][after.index].tolist(), after.tolist())

    def confidence_gap(self, examples: int) -> float | None:
        """Mean confidence when right minus that when wrong, if there are both."""
        means = self.at(examples).groupby("correct")["confidence"].mean()
        return float(means[True] - means[False]) if len(means) == 2 else None

    @property
    def persistent(self) -> set[str]:
        """The items that are wrong at every number of examples from one up."""
        shown = self.answers[self.answers["examples"] > 0]
        return set(shown.index) - set(shown.index[shown["correct"]])

    def emergent(self, counts: Sequence[int]) -> pd.DataFrame:
        """Each item that is right with one example, at the first of `counts` where it is wrong."""
        first = self.at(1)
        wrong = self.answers[self.answers["examples"].isin(counts) & ~self.answers["correct"]]
        later = wrong[(wrong["examples"] > 1) & wrong.index.isin(first.index[first["correct"]])]
        return later[~later.index.duplicated()]


def ask(runner: Runner, domain: Domain, counts: Sequence[int]) -> pd.DataFrame:
    """An item leaves the panel once it is among the examples."""
    trials = [
        ({"examples": count}, fact, domain.run(fact, examples=count))
        for count in counts
        for fact in domain.candidates
        if all(fact.subject != shown.subject for shown in domain.exemplars[:count])
    ]
    return score_trials(runner, domain, trials)


def measure(runner: Runner, domain: Domain, counts: range) -> Curve:
    answers = ask(runner, domain, counts)
    summary = answers.groupby("examples").agg(
        countries=("correct", "size"),
        accuracy=("correct", "mean"),
        confidence=("confidence", "mean"),
        entropy=("entropy", "mean"),
    )
    return Curve(answers, summary)
