"""The prompts, and how well the model does on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

import claimsuite as cs
from claimsuite import circuits

from .inputs import Asides, Sentences

MARGIN = circuits.LogitDifference("{IO}", "{S}")


@dataclass(frozen=True)
class Task:
    """IO is the indirect object. S is the subject, who is mentioned at S1 and again at S2."""

    sentences: Sentences
    count: int
    seed: int

    def first(self, count: int) -> "Task":
        return replace(self, count=count)

    @property
    def templates(self) -> list[str]:
        """Each of the input's, and the same with its first two names swapped."""
        return [order for one in self.sentences.templates for order in (one, _swapped(one))]

    @cached_property
    def prompts(self) -> circuits.Prompts:
        return self.sampled(self.templates)

    @cached_property
    def unrelated(self) -> circuits.Prompts:
        """The paper's ABC prompts: each prompt with three new names."""
        return self.prompts.redrawn("IO", "S1", "S2", seed=self.seed + 1000)

    def sampled(self, templates: list[str]) -> circuits.Prompts:
        own = self.sentences
        words = {"IO": own.names, "S": own.names, "place": own.places, "object": own.objects}
        return circuits.sample_prompts(templates, words, self.count, self.seed)


def _swapped(template: str) -> str:
    return template.replace("{S}", "{}", 1).replace("{IO}", "{S}").replace("{}", "{IO}")


def performance(runner: cs.Runner, task: Task) -> pd.DataFrame:
    return _scores(runner, task.prompts)


def with_an_aside(runner: cs.Runner, task: Task, asides: Asides, about: str) -> pd.DataFrame:
    """A sentence about IO or S goes in before the last one."""
    halves = [one.rpartition(". ") for one in task.templates if ". " in one]
    if not halves:
        raise cs.NotApplicable("An aside needs a template of two sentences.")
    templates = [
        f"{start}. {aside.replace('{name}', f'{{{about}}}')} {end}"
        for aside in asides.templates
        for start, _, end in halves
    ]
    return _scores(runner, task.sampled(templates))


def _scores(runner: cs.Runner, prompts: circuits.Prompts) -> pd.DataFrame:
    pairs = [[runner.model.first_token(one.word(who)) for who in ("IO", "S")] for one in prompts]
    io, subject = runner.log_probs(prompts.runs, pairs).T
    return pd.DataFrame({"margin": io - subject, "probability": np.exp(io)})
