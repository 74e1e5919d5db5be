"""The experiments that several of paper 2's files share."""

import pandas as pd
import pytest

from claimsuite import ResourceHandle

from ..experiments import ablation, learned, steering
from ..experiments.geometry import Bank
from ..experiments.inputs import Inputs
from ..experiments.steering import DoseResponse


@pytest.fixture
def every_dose(gpt2: ResourceHandle, inputs: Inputs, bank: Bank) -> DoseResponse:
    """At the printed doses and at evenly spaced ones."""
    doses = tuple(sorted({*inputs.printed_doses.doses, *inputs.doses}))
    return gpt2.run("capitals steered", steering.steer_held_out, inputs.capitals, bank, doses)


@pytest.fixture
def steered(every_dose: DoseResponse, inputs: Inputs) -> DoseResponse:
    return every_dose.at(inputs.printed_doses.doses)


@pytest.fixture
def steered_controls(gpt2: ResourceHandle, inputs: Inputs, bank: Bank) -> DoseResponse:
    doses = inputs.printed_doses.doses
    return gpt2.run(
        "capital controls steered", steering.steer_controls, inputs.capitals, bank, doses
    )


@pytest.fixture
def scaled_heads(gpt2: ResourceHandle, inputs: Inputs) -> pd.DataFrame:
    return gpt2.run("heads scaled", ablation.scale_heads, inputs)


@pytest.fixture
def learned_vectors(gpt2: ResourceHandle, inputs: Inputs, bank: Bank) -> learned.Learned:
    return gpt2.run("training", learned.train, inputs.capitals, bank, inputs.optimiser)


@pytest.fixture
def trained(gpt2: ResourceHandle, inputs: Inputs, learned_vectors: learned.Learned) -> DoseResponse:
    return gpt2.run("learned vectors", learned.steer, inputs.capitals, learned_vectors)
