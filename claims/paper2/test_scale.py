import pytest


@pytest.mark.claim("p2.scale.south-africa-most-robust")
def test_south_africa_most_robust(claim, ladder_of, gpt2_medium, gpt2_large, inputs):
    ladder = ladder_of(Medium=gpt2_medium, Large=gpt2_large)
    failing = [rung.failing_capitals(inputs.persistence_rule) for rung in ladder.whole().values()]
    claim.check(item={"South Africa"}.intersection(*failing))
    ladder.show_capital_continuations()
