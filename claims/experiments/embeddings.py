"""How countries and cities lie to each other before any block has run."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from claimsuite import Runner
from claimsuite.vectors import cosine

from .city_inputs import CityGroup
from .domain import Domain
from .geometry import embedding_directions
from .inputs import Inputs


def named_cities(domain: Domain) -> tuple[CityGroup, ...]:
    """Each candidate with the one city that it loses to."""
    return tuple(
        CityGroup(subject=fact.subject, answer=fact.answer, rivals=(fact.attractors["rival"],))
        for fact in domain.candidates
    )


def similarities(runner: Runner, groups: tuple[CityGroup, ...]) -> pd.DataFrame:
    """Each country's cosine with its capital, and its mean cosine with its famous cities."""
    return pd.DataFrame(
        {
            "subject": group.subject,
            "capital": _similarity(runner, group.subject, group.answer),
            "famous": np.mean([_similarity(runner, group.subject, city) for city in group.rivals]),
        }
        for group in groups
    ).set_index("subject")


def alignments(runner: Runner, inputs: Inputs) -> pd.DataFrame:
    """The cosine between each two countries' capital-minus-famous directions."""
    facts = tuple(
        fact.model_copy(update={"answer": inputs.short_names.of(fact.answer)})
        for fact in inputs.capitals.candidates
    )
    directions = embedding_directions(runner, replace(inputs.capitals, candidates=facts))
    return pd.DataFrame(
        {"one": one, "other": other, "cosine": cosine(directions[one], directions[other])}
        for one, other in combinations(sorted(directions), 2)
    )


def first_tokens(runner: Runner, domain: Domain) -> pd.DataFrame:
    """The token on which each contender is scored."""
    words = [word for fact in domain.candidates for word in fact.contenders.values()]
    texts = [runner.model.token_text(runner.model.first_token(word)) for word in words]
    return pd.DataFrame({"word": words, "token": texts}).set_index("word")


def _similarity(runner: Runner, one: str, other: str) -> float:
    """The mean cosine over the two names' tokens."""
    model = runner.model
    pairs = product(model.word_tokens(one), model.word_tokens(other))
    return float(np.mean([cosine(model.embedding(a), model.embedding(b)) for a, b in pairs]))
