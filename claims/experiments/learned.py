"""Paper 2's baseline: a vector as long as the difference of means, but trained."""

import numpy as np

from claimsuite import Runner
from claimsuite.scoring import distinct_first_tokens

from .domain import Domain
from .geometry import Bank
from .learning import Contest, learn_vectors
from .steering import DoseResponse, respond
from .steering_inputs import Optimiser


def steer(runner: Runner, domain: Domain, bank: Bank, optimiser: Optimiser) -> DoseResponse:
    """Each candidate by a vector that was trained on the others."""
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
    named = dict(zip(contests, vectors, strict=True))
    pairs = [(fact, fact.subject) for fact in domain.candidates]
    return respond(runner, domain, bank.site, named, pairs, doses=(1.0,))
