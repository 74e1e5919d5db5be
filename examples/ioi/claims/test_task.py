"""Section 2: the model does the task."""

import pytest

import claimsuite as cs

pytestmark = pytest.mark.xdist_group("whole model")


@pytest.mark.claim("ioi.task.logit-difference")
def test_logit_difference(claim, whole_model):
    margin = cs.Mean(whole_model.margin)
    claim.check(io_leads=margin, mean=margin)


@pytest.mark.claim("ioi.task.io-preferred")
def test_io_preferred(claim, whole_model):
    preferred = cs.Share(whole_model.margin > 0)
    claim.check(nearly_always=preferred, share=preferred)
    claim.check(probability=cs.Mean(whole_model.probability))
