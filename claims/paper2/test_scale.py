import pytest


@pytest.mark.claim("p2.scale.south-africa-most-robust")
def test_south_africa_most_robust(claim, ladder):
    last = next(
        (rung.failing_capitals for rung in reversed(ladder.values()) if rung.failing_capitals),
        set(),
    )
    claim.check(item=last & {"South Africa"})
