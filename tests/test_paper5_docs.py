"""docs/paper-5.md, held to fixtures/ and expected/."""

import re

import pytest

from harness import SUITE_ROOT

PAGE = (SUITE_ROOT / "docs" / "paper-5.md").read_text(encoding="utf-8")


@pytest.fixture
def claims(suite):
    return [claim for claim in suite.expected.claims.values() if claim.paper == "paper5"]


def first_column(heading):
    section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^\| `(.+?)`", section, re.MULTILINE)


def test_it_lists_the_claims_that_can_never_be_contradicted(claims):
    safe = [c.id for c in claims if all(figure.assumed for figure in c.figures.values())]
    assert first_column("What can never be contradicted") == safe
    assert f"{len(safe)} of the {len(claims)} claims can never be contradicted" in PAGE


def test_it_names_every_claim_whose_key_figures_are_all_excused(claims):
    safe = [c.id for c in claims if all(c.figures[name].assumed for name in c.table.key)]
    assert set(safe) - set(first_column("What can never be contradicted")) == {
        re.search(r"The headline `(.+?)`", PAGE)[1]
    }


def test_it_has_a_row_for_each_point_with_readings(claims):
    inputs = {name: claim.inputs[name] for claim in claims for name in claim.rests_on}
    points = [name for name, record in inputs.items() for _ in record.readings]
    assert sorted(first_column("Readings")) == sorted(points)
