"""`claimsuite judge`, on records made in this process."""

from pathlib import Path

import pytest

from harness.suite import Suite
from harness.verdicts.expectations import Expectations, Paper
from harness.verdicts.judge import judge_version
from harness.verdicts.outcome import Policy
from harness.verdicts.record import VariationResult
from harness.verdicts.rejudging import rejudge, weakened

from .judging import INPUTS, NO_XL, expectation, judged, record

X = 'key = ["x"]\nfigures.x.published = "1.5"\n'
Y = 'figures.y.published = "2.5"\n'


def again(stored, toml):
    claim = expectation(toml)
    expected = Expectations(Path(), {"toy": Paper(prefix="t", title="Toy")}, {}, {claim.id: claim})
    return rejudge(stored, Suite(Path(), "Toy", None, None, INPUTS, expected, []))


def test_a_whole_number_that_is_shown_as_a_percentage_keeps_its_value():
    toml = 'figures.x.published = "100%"'
    assert again(record(judged(toml, {"x": 1})), toml).claims[0].verdict == "reproduced"


@pytest.mark.parametrize("updated", [False, True])
def test_deleting_the_figure_that_failed_is_named_and_red(updated):
    stored = record(judged(X + Y, {"x": 1.5, "y": 9}))
    stored.baseline_updated = updated
    new = again(stored, X)
    assert (new.claims[0].loosened, bool(new.problems)) == (["y: this figure is gone"], True)


def test_a_corrected_figure_is_named_and_green():
    stored = record(judged(X, {"x": 1.8}))
    new = again(stored, X.replace("1.5", "1.8"))
    assert new.problems == []
    assert weakened(stored, new) == ["t.topic.a: x: `published` went from 1.5 to 1.8"]


def test_what_the_run_required_is_still_required():
    toml = 'rests_on = ["guess"]\n' + X + Y
    partly = judged(toml, {"x": 9}, missing=[NO_XL], policy=Policy(require_all=True))
    unguarded = judged(X, {"x": 1.5}).model_copy(update={"outcome": "failed", "unguarded": ["x"]})
    assert again(record(partly), toml).problems
    assert again(record(unguarded), X).problems
    assert not again(record(judged(toml, {"x": 9}, missing=[NO_XL])), toml).problems


def test_variations_are_tallied_on_the_corrected_figure():
    claim = judged(X, {"x": 1.8})
    versions = [judge_version(expectation(X), {"x": x}, str(x)) for x in (1.5, 1.8)]
    claim.variations = [
        VariationResult(name="v", kind="choice", about="", possible=2, versions=versions)
    ]
    (variation,) = again(record(claim), X.replace("1.5", "1.8")).claims[0].variations
    assert [version.reversed for version in variation.versions] == [["x"], []]
