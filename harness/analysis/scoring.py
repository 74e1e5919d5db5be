"""First-token scoring."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING

from ..errors import InputError, NotApplicable
from ..inference.engines import Run

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy import ndarray

    from ..inference.model import Model
    from ..inference.runner import Runner


def distinct_first_tokens(model: Model, words: Mapping[str, str]) -> dict[str, int]:
    """The tokens of competing words. If two shared one, their margin would always be zero."""
    tokens = {role: model.first_token(word) for role, word in words.items()}
    for one, other in combinations(words, 2):
        if tokens[one] == tokens[other]:
            raise InputError(
                f'the {one} "{words[one]}" and the {other} "{words[other]}" share their first '
                f'token, "{model.token_text(tokens[one])}", so scoring can\'t tell them apart'
            )
    return tokens


def log_prob_of_the_rest(runner: Runner, run: Run, word: str) -> float:
    """Of a word's tokens after its first, or zero where names are scored on their first alone."""
    later = len(runner.model.word_tokens(word)) - 1
    if not later or not runner.model.conventions.whole_names:
        return 0
    if run.interventions:
        raise NotApplicable("Whole names are scored only without an intervention.")
    return -float(runner.losses([Run(f"{run.prompt} {word}")])[0][-later:].sum())


def rank_span(logits: Float[ndarray, " vocab"], token: int, noise: float) -> tuple[int, int, int]:
    """A token's rank, counted from 1, then its best and worst if logits may be off by `noise`."""
    leads = logits - logits[token]
    return int((leads > 0).sum()) + 1, int((leads > noise).sum()) + 1, int((leads >= -noise).sum())
