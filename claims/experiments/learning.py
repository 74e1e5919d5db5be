"""Steering vectors that are found by gradient ascent on a logit difference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from claimsuite import AddVector, Run, Runner, Site

if TYPE_CHECKING:
    from jaxtyping import Float


@dataclass(frozen=True)
class Contest:
    """A prompt after which one token should gain on another."""

    prompt: str
    wanted: int
    unwanted: int


def learn_vectors(
    runner: Runner,
    site: Site,
    training_sets: Sequence[Sequence[Contest]],
    *,
    norm: float,
    steps: int,
    rate: float,
    seed: int,
) -> Float[np.ndarray, "set d_model"]:
    """For each set, a vector no longer than `norm` that raises its wanted-minus-unwanted logits.

    Adam starts each from the same short random vector. The sets share each step's request.
    """
    import torch

    start = np.random.default_rng(seed).normal(size=runner.model.d_model)
    start *= rate / np.linalg.norm(start)
    vectors = torch.tensor(np.tile(start, (len(training_sets), 1)))
    optimiser = torch.optim.Adam([vectors], lr=rate, maximize=True)
    for _ in range(steps):
        vectors.grad = torch.tensor(_slopes(runner, site, training_sets, vectors.numpy()))
        optimiser.step()
        vectors *= (norm / vectors.norm(dim=1, keepdim=True)).clamp(max=1)
    return vectors.numpy()


def _slopes(
    runner: Runner,
    site: Site,
    training_sets: Sequence[Sequence[Contest]],
    vectors: Float[np.ndarray, "set d_model"],
) -> Float[np.ndarray, "set d_model"]:
    """The gradient of each set's mean logit difference, at its own vector."""
    asked = [
        (contest, AddVector(site, vector))
        for contests, vector in zip(training_sets, vectors, strict=True)
        for contest in contests
    ]
    runs = [Run(contest.prompt, (edit,)) for contest, edit in asked]
    slopes = runner.gradients(runs, [(contest.wanted, contest.unwanted) for contest, _ in asked])
    ends = np.cumsum([len(contests) for contests in training_sets])
    return np.stack([part.mean(axis=0) for part in np.split(slopes, ends[:-1])])
