"""The same questions, put to each size of GPT-2."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from claimsuite import Runner

from . import battery, continuation, curve, lens
from .city_inputs import PersistenceRule
from .domain import Domain


@dataclass(frozen=True)
class Questions:
    """No rule for reading the answers belongs here: another rule would load each model again."""

    currencies: Domain
    capitals: Domain
    panel: Domain
    most_examples: int


@dataclass(frozen=True)
class Rung:
    """All that is asked of one model, so that a large one is loaded only once."""

    currencies: pd.DataFrame
    capitals: pd.DataFrame
    crossovers: pd.DataFrame
    capital_crossovers: pd.DataFrame
    panel: pd.DataFrame
    continuations: pd.DataFrame
    capital_continuations: pd.DataFrame

    @property
    def panel_accuracy(self) -> tuple[float, float]:
        """With one example, then with the most."""
        first, last = self.panel.groupby("examples")["correct"].mean()
        return first, last

    @property
    def with_one_example(self) -> pd.DataFrame:
        """The currency answers that do not depend on the later exemplars."""
        return self.currencies[self.currencies["examples"] == 1]

    @property
    def failing(self) -> set[str]:
        """Paper 3's persistent errors: currencies that are wrong at any number of examples."""
        return _wrong(self.currencies)

    @property
    def wrong_with_one_example(self) -> set[str]:
        return _wrong(self.with_one_example)

    @property
    def failing_share(self) -> str:
        return f"{len(self.failing)}/{self.currencies.index.nunique()}"

    def failing_capitals(self, rule: PersistenceRule) -> set[str]:
        """Paper 1's persistent errors: the capitals with an error at each of the rule's counts."""
        answers, examples = self.capitals, self.capitals["examples"]
        errors = {
            "the famous city": answers["route"] == "rival",
            "not the capital": ~answers["correct"],
            "no capital at all": ~answers["correct"]
            & ~answers["top_token"].isin(rule.also_capitals),
        }
        counted = {
            "one": examples == 1,
            "one and the most": examples.isin([1, examples.max()]),
            "every count": examples >= 1,
        }
        return set(answers.index) - set(answers.index[counted[rule.examples] & ~errors[rule.error]])


def climb(runner: Runner, questions: Questions) -> Rung:
    counts = range(1, questions.most_examples + 1)
    currencies = battery.by_examples(runner, questions.currencies, counts)
    capitals = battery.by_examples(runner, questions.capitals, counts)
    return Rung(
        currencies=currencies,
        capitals=capitals,
        crossovers=_rival_crossovers(runner, questions.currencies),
        capital_crossovers=_rival_crossovers(runner, questions.capitals),
        panel=curve.ask(runner, questions.panel, (counts[0], counts[-1])),
        continuations=_beside_the_scoring(runner, questions.currencies, currencies),
        capital_continuations=_beside_the_scoring(runner, questions.capitals, capitals),
    )


def clears_at(failing: Mapping[str, bool]) -> str | None:
    """The smallest size from which a failure stays away, given the sizes from small to large."""
    sizes = list(failing)
    clear = (size for start, size in enumerate(sizes) if not any(failing[s] for s in sizes[start:]))
    return next(clear, None)


def _wrong(answers: pd.DataFrame) -> set[str]:
    return set(answers.index[~answers["correct"]])


def _rival_crossovers(runner: Runner, domain: Domain) -> pd.DataFrame:
    crossovers = lens.follow(runner, domain).crossovers
    return crossovers[crossovers["attractor"] == "rival"].set_index("subject")


def _beside_the_scoring(runner: Runner, domain: Domain, answers: pd.DataFrame) -> pd.DataFrame:
    """With one example: how the first token is scored, and how the model goes on from it."""
    first = answers[answers["examples"] == 1]
    columns = {
        "answer": first["answer"],
        "scored token": first["answer_token"],
        "top token": first["top_token"],
        "scored as": first["correct"].map({True: "right", False: "wrong"}),
        "continuation": continuation.greedy(runner, domain).set_index("subject")["continuation"],
    }
    return pd.DataFrame(columns)
