"""What several of paper 1's files share."""

from collections.abc import Callable
from functools import partial

import pytest

from claimsuite import ResourceHandle

from ..experiments import frequency
from ..experiments.inputs import Inputs


@pytest.fixture
def count_cities(corpus: ResourceHandle, inputs: Inputs) -> Callable[[], frequency.Frequencies]:
    """For a claim that has a part which needs no corpus."""
    facts = inputs.counted_cities.candidates + inputs.patched_capitals.candidates
    sample, near = inputs.city_sample, inputs.cooccurrence
    return partial(corpus.run, "cities", frequency.count, facts, sample, near)


@pytest.fixture
def cities(count_cities: Callable[[], frequency.Frequencies]) -> frequency.Frequencies:
    return count_cities()
