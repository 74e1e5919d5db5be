"""Ask for each fact, and see which token wins."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from claimsuite import Run, Runner
from claimsuite.scoring import distinct_first_tokens, log_prob_of_the_rest, rank_span

from .domain import Domain, Fact
from .statistics import entropy_bits, softmax

Trial = tuple[Mapping[str, Any], Fact, Run]


def named_tokens(runner: Runner, domain: Domain, fact: Fact) -> dict[str, int]:
    """The tokens that an item can be routed to. The exemplar's comes last, so it loses a tie."""
    tokens = distinct_first_tokens(runner.model, fact.contenders)
    return tokens | {"exemplar": runner.model.first_token(domain.exemplars_for(fact)[0].answer)}


def score(runner: Runner, domain: Domain, asked: Sequence[tuple[Fact, Run]]) -> pd.DataFrame:
    return score_across(runner, [(domain, fact, run) for fact, run in asked])


def score_across(runner: Runner, asked: Sequence[tuple[Domain, Fact, Run]]) -> pd.DataFrame:
    """A row for each run. The route is the top token's role; a margin is attractor minus answer."""
    logits = runner.logits([run for _, _, run in asked])
    rows = [_row(runner, *one, own) for one, own in zip(asked, logits, strict=True)]
    return pd.DataFrame(rows).set_index("subject")


def _row(
    runner: Runner, domain: Domain, fact: Fact, run: Run, logits: np.ndarray
) -> dict[str, Any]:
    tokens = named_tokens(runner, domain, fact)
    top, answer = int(logits.argmax()), tokens["answer"]
    probabilities = softmax(logits)
    row: dict[str, Any] = {
        "subject": fact.subject,
        "prompt": run.prompt,
        "answer": fact.answer,
        "answer_token": runner.model.token_text(answer),
        "top_token": runner.model.token_text(top),
        "route": next((role for role, token in tokens.items() if token == top), "other"),
        "correct": top == answer,
        "answer_lead": logits[answer] - np.delete(logits, answer).max(),
        "confidence": probabilities[top],
        "entropy": entropy_bits(probabilities),
        "answer_probability": probabilities[answer],
    }
    scores = {
        role: logits[tokens[role]] + log_prob_of_the_rest(runner, run, word)
        for role, word in fact.contenders.items()
    }
    for role in fact.attractors:
        row[f"{role}_margin"] = scores[role] - scores["answer"]
        row[f"{role}_probability"] = probabilities[tokens[role]]
    return row


def score_trials(runner: Runner, domain: Domain, trials: Sequence[Trial]) -> pd.DataFrame:
    """As `score`, with each trial's labels as further columns."""
    answers = score(runner, domain, [(fact, run) for _, fact, run in trials])
    labels = pd.DataFrame([labels for labels, _, _ in trials])
    return answers.assign(**{name: labels[name].to_numpy() for name in labels.columns})


def one_example(runner: Runner, domain: Domain, facts: tuple[Fact, ...]) -> pd.DataFrame:
    return score(runner, domain, [(fact, domain.run(fact)) for fact in facts])


def by_examples(runner: Runner, domain: Domain, counts: range) -> pd.DataFrame:
    """The candidates at each number of examples."""
    asked = [(fact, domain.run(fact, examples=n)) for n in counts for fact in domain.candidates]
    return score(runner, domain, asked).assign(examples=np.repeat(counts, len(domain.candidates)))


def answer_ranks(runner: Runner, domain: Domain, noise: float) -> pd.DataFrame:
    logits = runner.logits([domain.run(fact) for fact in domain.candidates])
    spans = {
        fact.subject: rank_span(row, runner.model.first_token(fact.answer), noise)
        for fact, row in zip(domain.candidates, logits, strict=True)
    }
    table = pd.DataFrame.from_dict(spans, orient="index", columns=["rank", "best", "worst"])
    return table.rename_axis("subject")
