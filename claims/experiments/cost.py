"""What the capitals vector does to text that has nothing to do with capitals."""

import numpy as np
import pandas as pd

from claimsuite import AddVector, Run, Runner

from .geometry import Bank
from .inputs import Inputs
from .neutral import POSITIONS


def by_dose(runner: Runner, inputs: Inputs, bank: Bank) -> pd.DataFrame:
    """The perplexity, its relative `increase`, and the mean KL at the passages' last tokens."""
    doses, vector = inputs.printed_doses.doses, bank.vectors[inputs.capitals.name]
    runs = [
        Run(passage, (AddVector(bank.site, vector, dose, POSITIONS),))
        for dose in doses
        for passage in inputs.neutral_text.passages
    ]
    perplexity = np.exp(np.concatenate(runner.losses(runs)).reshape(len(doses), -1).mean(axis=1))
    divergences = [effect.kl for effect in runner.effects(runs, [()] * len(runs))]
    columns = {
        "perplexity": perplexity,
        "increase": perplexity / perplexity[0] - 1,
        "kl": np.reshape(divergences, (len(doses), -1)).mean(axis=1),
    }
    return pd.DataFrame(columns, index=pd.Index(doses, name="dose"))
