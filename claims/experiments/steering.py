"""Add a vector to the residual stream, dose by dose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from claimsuite import AddVector, Runner, Site

from . import lens
from .battery import score_trials
from .domain import Domain, Fact
from .geometry import Bank, embedding_directions


@dataclass(frozen=True)
class DoseResponse:
    """A row for each item, `vector` and `dose`."""

    answers: pd.DataFrame

    def at(self, doses: Sequence[float]) -> "DoseResponse":
        return DoseResponse(self.answers[self.answers["dose"].isin(doses)])

    @property
    def corrective_doses(self) -> dict[str, float]:
        """The lowest dose at which an item is right, for those that ever are."""
        right = self.answers[self.answers["correct"]]
        lowest = right.groupby("subject")["dose"].min()
        return dict(zip(lowest.index, lowest, strict=True))

    @property
    def rates(self) -> "pd.Series[float]":
        """The share of candidates that are right at each dose, those right already included."""
        return self.answers.groupby("dose")["correct"].mean()

    @property
    def best_rate(self) -> float:
        return float(self.rates.max())

    @property
    def best_dose(self) -> float:
        return float(self.rates.index[int(self.rates.argmax())])


def respond(
    runner: Runner,
    domain: Domain,
    site: Site,
    vectors: Mapping[str, np.ndarray],
    pairs: Sequence[tuple[Fact, str]],
    doses: Sequence[float],
) -> DoseResponse:
    """`pairs` has the facts to ask for, each with the name of the vector that steers it."""
    trials = [
        (
            {"vector": name, "dose": dose},
            fact,
            domain.run(fact, AddVector(site, vectors[name], dose)),
        )
        for dose in doses
        for fact, name in pairs
    ]
    return DoseResponse(score_trials(runner, domain, trials))


def steer(
    runner: Runner, domain: Domain, bank: Bank, source: str, doses: tuple[float, ...]
) -> DoseResponse:
    pairs = [(fact, source) for fact in domain.candidates]
    return respond(runner, domain, bank.site, bank.vectors, pairs, doses)


def steer_held_out(
    runner: Runner, domain: Domain, bank: Bank, doses: tuple[float, ...]
) -> DoseResponse:
    """Each candidate by the vector that was derived without it, and which bears its name."""
    pairs = [(fact, fact.subject) for fact in domain.candidates]
    return respond(runner, domain, bank.site, bank.held_out(domain), pairs, doses)


def steer_controls(
    runner: Runner, domain: Domain, bank: Bank, doses: tuple[float, ...]
) -> DoseResponse:
    """Each control by each of the held-out vectors."""
    vectors = bank.held_out(domain)
    pairs = [(fact, name) for fact in domain.controls for name in vectors]
    return respond(runner, domain, bank.site, vectors, pairs, doses)


def steer_by_embeddings(
    runner: Runner, domain: Domain, bank: Bank, doses: tuple[float, ...]
) -> DoseResponse:
    """Each item by each candidate's embedding direction, made as long as the domain's vector."""
    norm = np.linalg.norm(bank.vectors[domain.name])
    vectors = {
        name: direction * norm / np.linalg.norm(direction)
        for name, direction in embedding_directions(runner, domain).items()
    }
    pairs = [(fact, name) for fact in domain.candidates + domain.controls for name in vectors]
    return respond(runner, domain, bank.site, vectors, pairs, doses)


def follow_held_out(runner: Runner, domain: Domain, bank: Bank, dose: float) -> lens.Lens:
    vectors = bank.held_out(domain)
    runs = [
        domain.run(fact, AddVector(bank.site, vectors[fact.subject], dose))
        for fact in domain.candidates
    ]
    return lens.trace(runner, domain, runs)
