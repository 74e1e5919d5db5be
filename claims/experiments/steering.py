"""Add a domain's vector to the candidates' residuals, dose by dose."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.inference.interventions import AddVector
from harness.inference.runner import Runner

from .battery import score
from .domain import Domain
from .geometry import Bank


@dataclass(frozen=True)
class DoseResponse:
    answers: pd.DataFrame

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


def steer(
    runner: Runner, domain: Domain, bank: Bank, source: str, doses: tuple[float, ...]
) -> DoseResponse:
    asked = [
        (fact, domain.run(fact, AddVector(bank.site, bank.vectors[source], dose)))
        for dose in doses
        for fact in domain.candidates
    ]
    answers = score(runner, domain, asked)
    return DoseResponse(answers.assign(dose=np.repeat(doses, len(domain.candidates))))
