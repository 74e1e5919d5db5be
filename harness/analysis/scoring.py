"""First-token scoring."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

from ..errors import InputError, NotApplicable
from ..inference.engines import Run

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy import ndarray

    from ..inference.model import Model
    from ..inference.runner import Runner


def logit_difference(
    runner: Runner,
    prompts: Sequence[str | Run],
    right: str | Sequence[str],
    wrong: str | Sequence[str],
) -> Float[ndarray, " prompt"]:
    """How far the logit of `right` is above that of `wrong`, after each prompt.

        logit_difference(runner, [prompt], "Mary", "John")                          # array([3.36])
        logit_difference(runner, [Run(prompt, (ScaleHead(9, 9),))], "Mary", "John")
        logit_difference(runner, [one, other], ["Mary", "Tom"], ["John", "Anna"])

    Give one word for all the prompts, or a word for each. Write words without a space in front.
    A word is scored on its first token, so two words that share theirs are refused.
    """
    if isinstance(prompts, str) or not len(prompts):
        raise InputError('logit_difference takes a list of prompts, such as ["The sky is"]')
    runs = [prompt if isinstance(prompt, Run) else Run(prompt) for prompt in prompts]
    rights, wrongs = ([w] * len(runs) if isinstance(w, str) else w for w in (right, wrong))
    if not len(rights) == len(wrongs) == len(runs):
        raise InputError(f"give one word for all {len(runs)} prompts, or a word for each of them")
    pairs = list(zip(rights, wrongs, strict=True))
    tokens = {
        (one, other): distinct_first_tokens(runner.model, {"right word": one, "wrong word": other})
        for one, other in dict.fromkeys(pairs)
    }
    logits = runner.logits(runs, [list(tokens[pair].values()) for pair in pairs])
    margins: ndarray = logits[:, 0] - logits[:, 1]
    return margins


def distinct_first_tokens(model: Model, words: Mapping[str, str]) -> dict[str, int]:
    """The first tokens of competing words, by the roles that you give them.

        distinct_first_tokens(runner.model, {"answer": "Canberra", "rival": "Sydney"})

    Two words that share their first token are refused, since their margin would always be zero.
    """
    tokens = {role: model.first_token(word) for role, word in words.items()}
    for one, other in combinations(words, 2):
        if tokens[one] == tokens[other]:
            raise InputError(
                f'the {one} "{words[one]}" and the {other} "{words[other]}" share their first '
                f'token, "{model.token_text(tokens[one])}", so scoring can\'t tell them apart'
            )
    return tokens


def log_prob_of_the_rest(runner: Runner, run: Run, word: str) -> float:
    """The log-probability of a word's tokens after its first, to be added to that one's logit.

        log_prob_of_the_rest(runner, Run("The capital of India is"), "New Delhi")

    It is zero except under a robustness variation that sets `conventions.whole_names`.
    """
    later = len(runner.model.word_tokens(word)) - 1
    if not later or not runner.model.conventions.whole_names:
        return 0
    if run.is_edited:
        raise NotApplicable("Whole names are scored only without an intervention.")
    return -float(runner.losses([Run(f"{run.prompt} {word}")])[0][-later:].sum())


def rank_span(logits: Float[ndarray, " vocab"], token: int, noise: float) -> tuple[int, int, int]:
    """A token's rank, counted from 1, then its best and worst if logits may be off by `noise`.

        rank, best, worst = rank_span(runner.logits([run])[0], token, runner.model.noise)

    Deep in the vocabulary logits lie close together, so a rank alone differs between machines.
    """
    leads = logits - logits[token]
    return int((leads > 0).sum()) + 1, int((leads > noise).sum()) + 1, int((leads >= -noise).sum())
