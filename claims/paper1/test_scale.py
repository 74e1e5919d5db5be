import pytest

from ..experiments.ladder import clears_at
from ..plotting import points


def deltas(ladder):
    """What the further examples cost."""
    return {
        size.lower(): rung.panel_accuracy.iloc[0] - rung.panel_accuracy.iloc[-1]
        for size, rung in ladder.items()
    }


@pytest.mark.claim("p1.scale.accuracy-table")
def test_accuracy_table(claim, ladder):
    for size, rung in ladder.items():
        row = {
            "n1": rung.panel_accuracy.iloc[0],
            "n5": rung.panel_accuracy.iloc[-1],
            "delta": deltas(ladder)[size.lower()],
            "persistent": f"{len(rung.failing_capitals)}/{rung.capitals.index.nunique()}",
        }
        claim.check(**{f"{size.lower()}_{name}": value for name, value in row.items()})
    claim.check(order={size: rung.panel_accuracy.min() for size, rung in ladder.items()})
    accuracy = {
        name: {size: rung.panel_accuracy.iloc[row] for size, rung in ladder.items()}
        for name, row in (("n1", 0), ("n5", -1))
    }
    curves = points(accuracy, lambda size, examples: f"{size.lower()}_{examples}")
    claim.plot("The scale ladder, with one example and five", curves, x="model", y="accuracy")


@pytest.mark.claim("p1.scale.three-regimes")
def test_three_regimes(claim, ladder):
    claim.check(**deltas(ladder))


@pytest.mark.claim("p1.scale.errors-clear-in-order")
def test_errors_clear_in_order(claim, ladder):
    counts = {size.lower(): len(rung.failing_capitals) for size, rung in ladder.items()}
    claim.check(**counts, count_by_size=list(counts.values()))
    clearing = {
        subject: clears_at(
            {size: subject in rung.failing_capitals for size, rung in ladder.items()}
        )
        for subject in ladder["Small"].failing_capitals
    }
    for size in list(ladder)[1:]:
        cleared = {subject for subject, at in clearing.items() if at == size}
        claim.check(**{f"clears_at_{size.lower()}": cleared})


@pytest.mark.claim("p1.scale.crossover-table")
def test_crossover_table(claim, ladder):
    # The table gives a depth for this many sizes, and says of the rest that the error has cleared.
    sizes_with_a_depth = {"India": 3, "Switzerland": 2, "Australia": 3, "Canada": 3}
    for subject, count in sizes_with_a_depth.items():
        rungs = [(f"{subject}_{size.lower()}", rung) for size, rung in ladder.items()]
        depths = {name: rung.capital_crossovers.decisive[subject] for name, rung in rungs[:count]}
        claim.check(**depths, **{f"{subject}_order": depths})
        for name, rung in rungs[count:]:
            claim.check(**{name: "persists" if subject in rung.failing_capitals else "cleared"})
