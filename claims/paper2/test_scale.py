import pytest


@pytest.mark.claim("p2.scale.south-africa-most-robust")
def test_south_africa_most_robust(claim, ladder_of, gpt2_large, inputs):
    ladder = ladder_of(Large=gpt2_large)
    claim.check(item=ladder["Large"].failing_capitals(inputs.persistence_rule) & {"South Africa"})
    ladder.show_capital_continuations()
