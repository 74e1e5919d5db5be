import math

import pytest

from harness.verdicts.expectations import load_expectations
from harness.verdicts.judge import judge
from harness.verdicts.record import InputRecord

INPUTS = {
    "known": InputRecord(source="recovered", about="", value={}),
    "guess": InputRecord(source="assumed", about="", value={}),
}


@pytest.fixture
def verdict(toy):
    def judged(extra="", **measured):
        toy.write(
            "expected/toy/topic.toml",
            f"""
            [arm]
            section = "VI"
            finding = "An arm."
            rests_on = ["known"]
            figures.Denmark_base = {{ published = "+1.516", unit = "logit" {extra} }}
            figures.kl = {{ published = "0.046", above = 0, rests_on = ["known", "guess"] }}
            """,
        )
        claim = load_expectations(toy.root / "expected", INPUTS).claims["t.topic.arm"]
        result = judge(claim, measured)
        return result.verdict, result.outcome, result.reason

    return judged


def test_reproduced(verdict):
    assert verdict(Denmark_base=1.5162, kl=0.046) == ("reproduced", "passed", None)


def test_contradicted(verdict):
    reason = "Denmark base: measured 2.847, published +1.516, tolerance 0.001"
    assert verdict(Denmark_base=2.8471, kl=0.046) == ("contradicted", "failed", reason)


@pytest.mark.parametrize(("kl", "direction"), [(0.1, "sets) held"), (-0.1, "sets) did not hold")])
def test_inconclusive_names_the_input_and_the_direction(verdict, kl, direction):
    name, outcome, reason = verdict(Denmark_base=1.516, kl=kl)
    assert (name, outcome) == ("inconclusive", "xfailed")
    assert "the paper's: guess." in reason
    assert direction in reason


def test_an_assumed_input_excuses_no_other_figure(verdict):
    assert verdict(Denmark_base=2.847, kl=0.1)[:2] == ("contradicted", "failed")


def test_a_recorded_discrepancy_xfails_until_it_goes_away(verdict):
    known = ', discrepancy = "A misprint."'
    assert verdict(known, Denmark_base=2.847, kl=0.046)[:2] == ("contradicted", "xfailed")
    name, outcome, reason = verdict(known, Denmark_base=1.516, kl=0.046)
    assert (name, outcome) == ("reproduced", "failed")
    assert "remove its recorded discrepancy" in reason


@pytest.mark.parametrize(
    ("measured", "reason"),
    [
        ({"Denmark_base": 1.516}, "kl: declared but not measured"),
        ({"Denmark_base": 1.516, "kl": 0.046, "more": 1}, "more: measured but not declared"),
        ({"Denmark_base": 1.516, "kl": math.nan}, "kl: measured nan, which is not a finite number"),
    ],
)
def test_errors(verdict, measured, reason):
    assert verdict(**measured) == ("error", "failed", reason)
