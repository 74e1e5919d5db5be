"""Paper 2's baseline: a vector as long as the difference of means, but trained."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from claimsuite import AddVector, Runner, Site
from claimsuite.scoring import distinct_first_tokens

from .domain import Domain
from .geometry import Bank
from .learning import Contest, learn_vectors
from .neutral import POSITIONS, perplexities
from .steering import DoseResponse, respond
from .steering_inputs import Optimiser

DOSES = (1.0,)  # a trained vector is added as it is


@dataclass(frozen=True, eq=False)
class Learned:
    """For each candidate, a vector that was trained on the others."""

    site: Site
    vectors: dict[str, np.ndarray]


def train(runner: Runner, domain: Domain, bank: Bank, optimiser: Optimiser) -> Learned:
    contests = {}
    for fact in domain.candidates:
        tokens = distinct_first_tokens(runner.model, fact.contenders)
        contests[fact.subject] = Contest(domain.run(fact).prompt, tokens["answer"], tokens["rival"])
    vectors = learn_vectors(
        runner,
        bank.site,
        [[contests[other] for other in contests if other != held_out] for held_out in contests],
        norm=float(np.linalg.norm(bank.vectors[domain.name])),
        steps=optimiser.steps,
        rate=optimiser.rate,
        seed=optimiser.seed,
    )
    return Learned(bank.site, dict(zip(contests, vectors, strict=True)))


def steer(runner: Runner, domain: Domain, learned: Learned) -> DoseResponse:
    """Each candidate by the vector that was trained without it."""
    pairs = [(fact, fact.subject) for fact in domain.candidates]
    return respond(runner, domain, learned.site, learned.vectors, pairs, DOSES)


def steer_controls(runner: Runner, domain: Domain, learned: Learned) -> DoseResponse:
    """Each control by each of the vectors."""
    pairs = [(fact, name) for fact in domain.controls for name in learned.vectors]
    return respond(runner, domain, learned.site, learned.vectors, pairs, DOSES)


def text_cost(runner: Runner, passages: tuple[str, ...], learned: Learned) -> pd.DataFrame:
    """For each vector, the relative increase in perplexity."""
    edits = [AddVector(learned.site, vector, 1, POSITIONS) for vector in learned.vectors.values()]
    increases = perplexities(runner, passages, edits)["shift"].to_numpy()
    return pd.DataFrame({"increase": increases}, pd.Index(list(learned.vectors), name="vector"))
