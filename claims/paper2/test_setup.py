import pytest

from ..experiments import battery

pytestmark = pytest.mark.xdist_group("learned")


@pytest.mark.claim("p2.setup.greece-entropy")
def test_greece_entropy(claim, gpt2, inputs):
    domain = inputs.capitals
    controls = gpt2.run("capital controls", battery.one_example, domain, domain.controls)
    claim.check(Greece_bits=controls.entropy["Greece"], answer=controls.top_token["Greece"])


@pytest.mark.claim("p2.setup.india-delhi-once")
def test_india_delhi_once(claim, trained):
    india = trained.answers.loc["India"]
    claim.check(output=india.top_token, scored_token=india.answer_token)
