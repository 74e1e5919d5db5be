import pytest

from ..experiments import suppression

pytestmark = pytest.mark.xdist_group("overlap")


@pytest.mark.claim("p4.direction.lowers-both-classes")
def test_lowers_both_classes(claim, gpt2, inputs, bank):
    outcome = gpt2.run("demonym vector projected out", suppression.project_out, inputs, bank)
    for check, after in claim.explanations(dict(outcome.after.iterrows())):
        check(**outcome.before.add_suffix("_before"), **after.add_suffix("_after"))
        check(**(outcome.before - after).add_suffix("_drop"))
