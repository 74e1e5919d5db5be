import pytest

pytestmark = pytest.mark.xdist_group("learned")


@pytest.mark.claim("p2.learned.fixes-late-override")
def test_fixes_late_override(claim, trained):
    top = trained.answers.top_token
    claim.check(
        corrected=set(trained.corrective_doses), Australia=top["Australia"], Canada=top["Canada"]
    )
