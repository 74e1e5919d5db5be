"""Sampled figures: their errors against SciPy, and how they are judged."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.estimates import CASES, miss_rates
from harness.analysis.estimates import Mean, Ratio, Share
from harness.report.diff import compare
from harness.verdicts.rejudging import _rejudge

from .judging import expectation, judged, mean_of, record

NUMBERS = np.random.default_rng(0).normal(size=(2, 400))


def test_a_mean_and_a_share():
    mean, hits = Mean(NUMBERS[0]), NUMBERS[0] > 1
    assert (mean.low, mean.high) == pytest.approx(
        stats.ttest_1samp(NUMBERS[0], 0).confidence_interval()
    )
    wilson = stats.binomtest(hits.sum(), 400).proportion_ci(method="wilson")
    assert (Share(hits).value, Share(hits).low, Share(hits).high) == pytest.approx(
        (hits.mean(), *wilson)
    )
    assert Share([True] * 100).error > 0.01


def test_groups_count_as_the_sample():
    groups = np.arange(400) % 8
    values = NUMBERS[0] + groups
    grouped = Mean(values, map(str, groups))
    assert grouped.error == pytest.approx(stats.sem([values[groups == g].mean() for g in range(8)]))
    assert (grouped.freedom, grouped.size) == (7, 400)


@pytest.mark.parametrize("paired", [True, False])
def test_a_ratio_against_the_bootstrap(paired):
    whole = 3.5 + NUMBERS[0]
    part = 0.85 * whole + 0.3 * NUMBERS[1]
    boot = stats.bootstrap(
        (part, whole),
        lambda a, b, axis: a.mean(axis) / b.mean(axis),
        paired=paired,
        method="basic",
        rng=0,
    )
    assert Ratio(part, whole, paired=paired).error == pytest.approx(boot.standard_error, rel=0.05)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Mean([1]),
        lambda: Mean([1, np.nan]),
        lambda: Mean([1, 2], ["a", "a"]),
        lambda: Share([0.5, 1]),
        lambda: Ratio([1, 2], [1, -1]),
        lambda: Ratio([1, 2], [1, 2, 3]),
    ],
)
def test_what_is_no_sample_is_refused(make):
    with pytest.raises(ValueError, match=r"\w"):
        make()


@pytest.mark.parametrize(
    ("figure", "estimate", "verdict", "stands"),
    [
        ('published = "3.56"', mean_of(3.45, 0.14), "reproduced", True),
        ('published = "3.56"', mean_of(2.9, 0.14), "contradicted", False),
        ('published = "3.56", standard_error = 0.1', mean_of(2.9, 0.14), "reproduced", True),
        ('published = "3.56", sample_size = 200', mean_of(2.9, 0.14), "reproduced", True),
        ('published = "3.56", precision = 0.3', mean_of(3.56, 0.14), "inconclusive", None),
        ('published = "3.56", precision = 0.3', mean_of(1, 0.14), "contradicted", False),
        (
            'published = "3.56", precision = 0.3, above = 0',
            mean_of(3.56, 0.14),
            "inconclusive",
            True,
        ),
        ('published = "99.3%", precision = "6%"', Share([True] * 100), "reproduced", True),
        ("above = 0", mean_of(0.2, 0.14), "inconclusive", None),
        ("above = 0", mean_of(-0.2, 0.14), "inconclusive", None),
        ("above = 0", mean_of(-1, 0.14), "contradicted", False),
        ('published = "3.56", above = 0', mean_of(0.2, 0.14), "contradicted", None),
        ('published = "0.0"', mean_of(0, 0.14), "error", None),
        ('published = "3.56", precision = 0.3', 3.56, "error", None),
    ],
)
def test_judging(figure, estimate, verdict, stands):
    claim = expectation(f'key = ["x"]\nfigures.x = {{ {figure} }}')
    result = judged(claim, {"x": estimate})
    assert (result.verdict, result.stands) == (verdict, stands)
    assert _rejudge(result, claim, accepted=False).verdict == verdict


def test_the_sample_size_that_is_named_would_decide_it():
    claim = 'key = ["x"]\nfigures.x = { published = "3.56", precision = 0.3 }'
    result = judged(claim, {"x": mean_of(3.5, 0.14)})
    needed = result.figures[0].sampling.needed
    assert (
        result.answer == f"It is open until there is a larger sample: x needs about {needed} items."
    )
    assert judged(claim, {"x": mean_of(3.5, 1.4 / needed**0.5, needed)}).verdict == "reproduced"
    hopeless = judged(claim.replace("0.3", "0.3, standard_error = 0.2"), {"x": mean_of(3.5, 0.01)})
    assert "no sample" in hopeless.reason


def test_sampling_error_never_excuses_drift():
    figure = 'figures.x = { published = "3.56", unit = "logit" }'
    old, noisy, moved = (
        record(judged(figure, {"x": mean_of(x, 0.14 + x / 1e6)})) for x in (3.45, 3.4501, 3.46)
    )
    assert (compare(old, noisy).clean, compare(old, moved).clean) == (True, False)
    looser = record(
        judged(figure.replace("unit", "sample_size = 50, unit"), {"x": mean_of(3.45, 0.14)})
    )
    assert "`sample_size = 50.0` is new" in compare(old, looser).as_text()


@pytest.mark.parametrize("case", ["Mean of skewed values", "Mean in 20 groups", "Ratio"])
def test_false_alarms_are_rare_and_real_gaps_are_caught(case):
    rates = miss_rates(*CASES[case], trials=500)
    assert (rates[0], rates[6] > 0.7) == (0, True)


def test_groups_that_all_agree_count_once_each():
    grouped = Share([True] * 600, groups=[*range(60)] * 10)
    assert (grouped.error, grouped.low) == (Share([True] * 60).error, Share([True] * 60).low)
