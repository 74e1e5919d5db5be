"""The shapes of the inputs in fixtures/steering.toml."""

from typing import Annotated

from pydantic import AfterValidator, Field

from claimsuite import Input, InputSet
from claimsuite.schema import Count, Number, Repeats, Share


def _rising_from_zero(doses: tuple[float, ...]) -> tuple[float, ...]:
    if doses != tuple(sorted(set(doses))) or doses[0] != 0:
        raise ValueError("should rise from 0")
    return doses


class Doses(Input):
    doses: Annotated[tuple[Number, ...], Field(min_length=2), AfterValidator(_rising_from_zero)]
    safe: Number = Field(gt=0)


class Budget(Input):
    increase: Share


class Optimiser(Input):
    steps: Repeats
    rate: Number = Field(gt=0)
    seed: Count


class SteeringInputs(InputSet):
    printed_doses: Doses
    control_pool: Input
    steered_text: Input
    perplexity_budget: Budget
    optimiser: Optimiser
