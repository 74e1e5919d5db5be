import pytest

from ..experiments.ladder import clears_at, climb
from ..plotting import points


@pytest.fixture
def small(gpt2, inputs):
    return gpt2.run("ladder", climb, inputs)


@pytest.fixture
def medium(gpt2_medium, inputs):
    return gpt2_medium.run("ladder", climb, inputs)


@pytest.fixture
def large(gpt2_large, inputs):
    return gpt2_large.run("ladder", climb, inputs)


@pytest.fixture
def xl(gpt2_xl, inputs):
    return gpt2_xl.run("ladder", climb, inputs)


def clearing_sizes(ladder):
    """For each currency that Small gets wrong, the size from which it stays right, if any."""
    return {
        subject: clears_at({size: subject in rung.failing for size, rung in ladder.items()})
        for subject in ladder["Small"].failing
    }


def parameters(inputs, size):
    return size and getattr(inputs.model_sizes, size)


@pytest.mark.claim("p3.scale.persistent-counts")
def test_persistent_counts(claim, ladder):
    claim.check(**{size.lower(): rung.failing_share for size, rung in ladder.items()})
    counts = {"currencies": {size: len(rung.failing) for size, rung in ladder.items()}}
    claim.plot("The scale ladder", points(counts), x="model", y="persistent errors")


@pytest.mark.claim("p3.scale.small-set")
def test_small_set(claim, small):
    claim.check(items=small.failing, wrong_with_one_example=small.wrong_with_one_example)


@pytest.mark.claim("p3.scale.medium-set")
def test_medium_set(claim, medium):
    claim.check(items=medium.failing, wrong_with_one_example=medium.wrong_with_one_example)


@pytest.mark.claim("p3.scale.large-set")
def test_large_set(claim, large):
    claim.check(items=large.failing, wrong_with_one_example=large.wrong_with_one_example)


@pytest.mark.claim("p3.scale.xl-set")
def test_xl_set(claim, xl):
    claim.check(items=xl.failing, wrong_with_one_example=xl.wrong_with_one_example)


@pytest.mark.claim("p3.scale.bias-clears-at-medium")
def test_bias_clears_at_medium(claim, ladder, inputs):
    errors = ladder["Small"].failing
    most_remain = {
        size: 2 * len(rung.failing & errors) >= len(errors) for size, rung in ladder.items()
    }
    capitals_remain = {size: bool(rung.failing_capitals) for size, rung in ladder.items()}
    claim.check(
        items={subject for subject, size in clearing_sizes(ladder).items() if size == "Medium"},
        clears_at=parameters(inputs, clears_at(most_remain)),
        capitals_clear_at=parameters(inputs, clears_at(capitals_remain)),
    )


@pytest.mark.claim("p3.scale.bulgaria-never-clears")
def test_bulgaria_never_clears(claim, ladder, inputs):
    failing_sizes = [size for size, rung in ladder.items() if "Bulgaria" in rung.failing]
    claim.check(
        item=set.intersection(*(rung.failing for rung in ladder.values())),
        largest_model=parameters(inputs, failing_sizes[-1] if failing_sizes else None),
    )


@pytest.mark.claim("p3.scale.hungary-clears-at-xl")
def test_hungary_clears_at_xl(claim, ladder, small, medium, large, xl):
    claim.check(
        item=(small.failing & medium.failing & large.failing) - xl.failing,
        clears_at=clearing_sizes(ladder).get("Hungary"),
    )


@pytest.mark.claim("p3.scale.czechia-regresses")
def test_czechia_regresses(claim, small, medium, large, xl):
    claim.check(
        item=(small.failing & large.failing) - medium.failing - xl.failing,
        medium_count=len(medium.failing),
        large_count=len(large.failing),
    )


@pytest.mark.claim("p3.scale.survivors-are-voids")
def test_survivors_are_voids(claim, medium, large, xl, frequencies, inputs):
    claim.check(
        words=medium.failing_words | large.failing_words | xl.failing_words,
        void_words=frequencies.voids(inputs.currencies, inputs.void_threshold.ratio),
    )


@pytest.mark.claim("p3.scale.bulgaria-crossover-earlier")
def test_bulgaria_crossover_earlier(claim, medium, large):
    depths = {
        "medium_depth": medium.crossovers.earliest["Bulgaria"],
        "large_depth": large.crossovers.earliest["Bulgaria"],
    }
    claim.check(**depths, order=depths)
