"""Signs that an experiment draws random numbers."""

import pickle
import random
import sys
from collections.abc import Hashable

import numpy as np

# Names by which code draws random numbers, seeds a generator or has its own.
RANDOM_NAMES = frozenset(
    """
    random rand rand_like randn randn_like randint randint_like randperm
    normal normal_ uniform_ bernoulli bernoulli_ multinomial dropout
    seed manual_seed default_rng Generator RandomState Random SystemRandom
    """.split()  # noqa: SIM905
)


def global_generators() -> Hashable:
    """Their state, which changes with each draw."""
    states = [pickle.dumps((random.getstate(), np.random.get_state()))]
    if torch := sys.modules.get("torch"):
        on_devices = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        states += [state.numpy().tobytes() for state in (torch.get_rng_state(), *on_devices)]
    return tuple(states)
