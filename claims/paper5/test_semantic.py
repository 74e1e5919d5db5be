import pytest

pytestmark = pytest.mark.xdist_group("grid")


@pytest.fixture
def modes(grids, inputs):
    """For each reading, the late and the early capitals with the semantic features removed."""
    late, early = inputs.failure_modes.late_override, inputs.failure_modes.early_dominance
    capitals = {reading: grid["semantic"].items("semantic") for reading, grid in grids.items()}
    return {name: (rows.loc[list(late)], rows.loc[list(early)]) for name, rows in capitals.items()}


def deltas(items):
    return {subject.replace(" ", "_"): delta for subject, delta in items.delta.items()}


@pytest.mark.claim("p5.semantic.late-override-suppressed")
def test_late_override_suppressed(claim, modes):
    for check, (late, _) in claim.readings(modes):
        check(**deltas(late), mean=late.delta.mean())


@pytest.mark.claim("p5.semantic.early-dominance-net-null")
def test_early_dominance_net_null(claim, modes):
    for check, (_, early) in claim.readings(modes):
        check(**deltas(early), mean=early.delta.mean())


@pytest.mark.claim("p5.semantic.india-backfire")
def test_india_backfire(claim, modes):
    for check, (_, early) in claim.readings(modes):
        check(delta=early.delta["India"])


@pytest.mark.claim("p5.semantic.split-by-failure-mode")
def test_split_by_failure_mode(claim, modes):
    for check, (late, early) in claim.readings(modes):
        means = {"late_mean": late.delta.mean(), "early_mean": early.delta.mean()}
        check(**means, order=means)


@pytest.mark.claim("p5.semantic.early-dominance-uncorrected")
def test_early_dominance_uncorrected(claim, modes):
    for check, (_, early) in claim.readings(modes):
        check(items=set(early.index[~early.correct]), items_changed=(early.delta != 0).sum())
