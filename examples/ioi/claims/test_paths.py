"""Section 3: working back from the logits, path patching finds one class of heads after another."""

import pytest
from methods import paths

import claimsuite as cs


def strongest(claim, found):
    """Every head's effect, with the largest drop first. It also draws them."""
    points = [
        cs.Point(x=int(head.split(".")[1]), series=f"layer {head.split('.')[0]}", y=100 * effect)
        for head, effect in found.effect.items()
    ]
    claim.plot("Every head", points, x="head", y="change in logit difference (%)", kind="heat")
    claim.show("The largest effects", found.loc[found.effect.abs().nlargest(10).index])
    return list(found.effect.sort_values().index)


@pytest.mark.claim("ioi.paths.name-movers")
def test_name_movers(claim, gpt2, scanned):
    heads = strongest(claim, gpt2.run("to the logits", paths.scan, scanned, "END"))
    claim.check(largest_drops=heads[:3], largest_rises=heads[-2:])


@pytest.mark.claim("ioi.paths.s-inhibition")
def test_s_inhibition(claim, gpt2, scanned, inputs):
    movers = inputs.circuit.heads("name-movers")
    found = gpt2.run("to the name movers' queries", paths.scan, scanned, "END", movers, "q")
    claim.check(largest_drops=strongest(claim, found)[:4])


@pytest.mark.claim("ioi.paths.duplicate-and-induction")
def test_duplicate_and_induction(claim, gpt2, scanned_deep, inputs):
    heads = inputs.circuit.heads("s-inhibition")
    found = gpt2.run("to the S-inhibition values", paths.scan, scanned_deep, "S2", heads, "v")
    four = strongest(claim, found)[:4]
    claim.check(of_those_classes=four, largest_drops=four)


@pytest.mark.claim("ioi.paths.previous-token")
def test_previous_token(claim, gpt2, scanned_deep, inputs):
    heads = inputs.circuit.heads("induction")
    found = gpt2.run("to the induction keys", paths.scan, scanned_deep, "S1+1", heads, "k")
    claim.check(largest_drops=strongest(claim, found)[:2])
