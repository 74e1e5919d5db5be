"""Section 4.4: the circuit finds the repeated name, so repeating the other should mislead it."""

import pytest
from methods.task import with_an_aside

import claimsuite as cs

pytestmark = pytest.mark.xdist_group("asides")


@pytest.fixture
def aside(gpt2, task, inputs):
    return lambda about: gpt2.run(f"aside on {about}", with_an_aside, task, inputs.asides, about)


def check_digits(claim, found):
    claim.check(margin=cs.Mean(found.margin), probability=cs.Mean(found.probability))
    claim.check(s_preferred=cs.Share(found.margin < 0))


@pytest.mark.claim("ioi.adversarial.extra-io")
def test_extra_io(claim, aside):
    claim.check(worse_than_extra_s=cs.Mean(aside("S").margin - aside("IO").margin))
    check_digits(claim, aside("IO"))


@pytest.mark.claim("ioi.adversarial.extra-s")
def test_extra_s(claim, aside):
    claim.check(still_nearly_always=cs.Share(aside("S").margin > 0))
    check_digits(claim, aside("S"))
