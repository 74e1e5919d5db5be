"""One number for each run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.scoring import log_probs_of_the_rest, logit_difference
from ..errors import InputError
from ..inference.engines import Run
from ..inference.runner import Runner
from ..inference.words import Word
from .prompts import Prompt, Prompts

# It gets runs and the prompt behind each, and gives a number for each run.
Metric = Callable[[Runner, Sequence[Run], Sequence[Prompt]], np.ndarray]


@dataclass(frozen=True)
class LogitDifference:
    """How far the logit of `right` is above that of `wrong`, at the last position.

    LogitDifference("{IO}", "{S}")      # each prompt's own words
    LogitDifference("is", "are")        # the same words for all
    """

    right: Word
    wrong: Word

    def __call__(
        self, runner: Runner, runs: Sequence[Run], prompts: Sequence[Prompt]
    ) -> np.ndarray:
        rights, wrongs = (words_meant(word, prompts) for word in (self.right, self.wrong))
        return logit_difference(runner, runs, rights, wrongs)


@dataclass(frozen=True)
class Probability:
    """The probability that a word's first token comes next, as in `Probability("{IO}")`."""

    word: Word

    def __call__(
        self, runner: Runner, runs: Sequence[Run], prompts: Sequence[Prompt]
    ) -> np.ndarray:
        words = words_meant(self.word, prompts)
        pairs = zip(words, runs, strict=True)
        tokens = [[runner.model.first_token(word, run.prompt)] for word, run in pairs]
        first = runner.log_probs(runs, tokens)[:, 0]
        return np.asarray(np.exp(first + log_probs_of_the_rest(runner, runs, words)))


def score(runner: Runner, prompts: Prompts, metric: Metric) -> np.ndarray:
    """The metric for each prompt, under any interventions that are on it.

    score(runner, prompts, LogitDifference("{IO}", "{S}")).mean()
    """
    return metric(runner, prompts.runs, prompts)


def words_meant(word: Word, prompts: Sequence[Prompt]) -> list[Word]:
    """For each prompt, its own word for "{slot}", or else `word` itself."""
    if not isinstance(word, str):
        return [word] * len(prompts)
    distinct = {id(prompt): prompt for prompt in prompts}
    if word.startswith("{") and word.endswith("}"):
        own = {key: prompt.word(word[1:-1]) for key, prompt in distinct.items()}
        return [own[id(prompt)] for prompt in prompts]
    if any(f"{{{word}}}" in one.template or word in dict(one.words) for one in distinct.values()):
        raise InputError(f'"{word}" is the name of a slot; write "{{{word}}}" to score its word')
    return [word] * len(prompts)
