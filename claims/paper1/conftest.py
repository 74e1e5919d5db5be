"""What several of paper 1's files share."""

import pytest

from harness.plugin.claim import ResourceHandle

from ..experiments import frequency
from ..experiments.inputs import Inputs


@pytest.fixture
def cities(corpus: ResourceHandle, inputs: Inputs) -> frequency.Frequencies:
    return corpus.run("cities", frequency.count_cities, inputs)
