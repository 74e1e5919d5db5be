"""Section 3.4: without the name movers, other heads do their work."""

import pytest
from methods import knockouts, paths

import claimsuite as cs

pytestmark = pytest.mark.xdist_group("whole model")


@pytest.fixture
def after(gpt2, scanned, inputs):
    title, experiment = "to the logits, without name movers", paths.scan_without_name_movers
    return gpt2.run(title, experiment, scanned, inputs.circuit, inputs.knockout).effect


@pytest.mark.claim("ioi.backup.knockout")
def test_knockout(claim, gpt2, task, inputs, whole_model):
    movers = inputs.circuit.heads("name-movers")
    method = (inputs.circuit, inputs.knockout, (movers,))
    found = gpt2.run("without name movers", knockouts.from_the_model, task, *method)
    left, whole = found[knockouts.column(movers)], whole_model.margin
    claim.check(still_does_the_task=cs.Ratio(left, whole), drop=cs.Ratio(whole - left, whole))


@pytest.mark.claim("ioi.backup.others-take-over")
def test_others_take_over(claim, after, inputs):
    classes = inputs.circuit.classes
    known = [head for name, own in classes.items() if name != "backup" for head in own.heads]
    others = after.drop(known).sort_values()
    claim.check(largest_three=list(others.index[:3]), largest_eight=list(others.index[:8]))
    claim.show("The largest drops", others[:12].to_frame())


@pytest.mark.claim("ioi.backup.negative-head-turns")
def test_negative_head_turns(claim, after):
    claim.check(patching_10_7=after["10.7"])
