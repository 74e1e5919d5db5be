"""The four difference-of-means vectors, and how they lie to each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.inference.runner import Runner
from harness.inference.scoring import distinct_first_tokens
from harness.inference.sites import Site
from harness.inference.vectors import Contrast, cosine

from .domain import Domain
from .inputs import Inputs


@dataclass(frozen=True, eq=False)
class Bank:
    """`properties` has each vector's norm, and its leave-one-out cosines with the whole vector."""

    site: Site
    vectors: dict[str, np.ndarray]
    cosines: pd.DataFrame
    properties: pd.DataFrame


def derive_bank(runner: Runner, inputs: Inputs, site: Site) -> Bank:
    contrasts = {
        domain.name: Contrast(
            controls=runner.residuals([domain.run(fact) for fact in domain.controls], site),
            candidates=runner.residuals([domain.run(fact) for fact in domain.candidates], site),
        )
        for domain in (inputs.capitals, inputs.languages, inputs.currencies)
    }
    contrasts["demonym"] = Contrast.pooled([contrasts["languages"], contrasts["currencies"]])
    vectors = {name: contrast.vector for name, contrast in contrasts.items()}

    names = pd.Index(list(vectors), name="vector")
    cosines = [[cosine(one, other) for other in vectors.values()] for one in vectors.values()]
    properties = [_properties(contrast) for contrast in contrasts.values()]
    return Bank(site, vectors, pd.DataFrame(cosines, names, names), pd.DataFrame(properties, names))


def _properties(contrast: Contrast) -> dict[str, float]:
    stability = [cosine(vector, contrast.vector) for vector in contrast.leave_one_out()]
    return {
        "norm": float(np.linalg.norm(contrast.vector)),
        "loo_min": min(stability),
        "loo_mean": float(np.mean(stability)),
        "loo_max": max(stability),
    }


def embedding_cosine(runner: Runner, domain: Domain, bank: Bank) -> float:
    """Between a domain's vector and its candidates' mean answer-minus-rival embedding."""
    model = runner.model
    pairs = [distinct_first_tokens(model, fact.contenders) for fact in domain.candidates]
    differences = [
        model.embedding(pair["answer"]) - model.embedding(pair["rival"]) for pair in pairs
    ]
    return cosine(bank.vectors[domain.name], np.mean(differences, axis=0))
