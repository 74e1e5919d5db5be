"""Paper 5's experiments on the real GPT-2, with an SAE whose causal features are known."""

import pytest

from claims.experiments import discovery, grid, neutral, nulls
from claims.experiments.grid import Arm
from harness.inference.sites import Site

from .stand_in_saes import OWN_RELEASE, Planter, load, write_sae

pytestmark = pytest.mark.xdist_group("gpt2 in this process")

SITE = Site(11, "resid_pre")
NORDIC = [("currencies", name) for name in ("Denmark", "Sweden", "Norway")]
EASTERN = [("currencies", name) for name in ("Hungary", "Czechia")]
CITIES = [("capitals", name) for name in ("Australia", "Canada", "South Africa")]
CONTROLS = [("currencies", name) for name in ("Mexico", "China", "Argentina", "Philippines")]
CONTROLS += [("languages", name) for name in ("Portugal", "Germany", "Italy", "Spain")]
STRONG, THIN, SEMANTIC = 3, 5, 7
INERT, ONE_ITEM, ON_CONTROLS, RAISES, ON_NEUTRAL = 10, 11, 12, 13, 14


@pytest.fixture(scope="module")
def releases(gpt2, suite, tmp_path_factory):
    """One with decoys alone, and one with the causal features among them."""
    planter = Planter(gpt2, suite.inputs, SITE)
    weights = planter.background(32, l0=0)
    planter.plant(weights, INERT, NORDIC + EASTERN + CITIES, strength=0.01)
    planter.plant(weights, ONE_ITEM, NORDIC[:1], favours=NORDIC[:1])
    planter.plant(weights, ON_CONTROLS, NORDIC + CONTROLS, favours=NORDIC, strength=0.5)
    planter.plant(weights, RAISES, NORDIC, favours=NORDIC, strength=-0.5)
    planter.plant(weights, ON_NEUTRAL, [], neutral=True)
    decoys, planted = tmp_path_factory.mktemp("decoys"), tmp_path_factory.mktemp("planted")
    write_sae(decoys / str(SITE), SITE, weights)
    planter.plant(weights, STRONG, NORDIC, favours=NORDIC)
    planter.plant(weights, THIN, EASTERN, favours=EASTERN, strength=0.3)
    planter.plant(weights, SEMANTIC, CITIES, favours=CITIES, strength=0.5)
    write_sae(planted / str(SITE), SITE, weights)
    return {"decoys": decoys, "planted": planted}


@pytest.fixture(scope="module")
def planted(releases):
    return load(releases["planted"], SITE.layer)


def test_discovery_finds_exactly_the_planted_features(gpt2, suite, planted):
    readings = discovery.scan(gpt2, suite.inputs, planted, "demonym", ()).readings
    search = readings["primary"]
    assert search.admitted == [STRONG, THIN]
    assert search.strictly_admitted == [STRONG]
    assert search.always_admitted == {STRONG}
    assert search.support[[STRONG, THIN, ONE_ITEM, INERT]].tolist() == [3, 2, 1, 0]
    assert set(search.admit(search.active)) == {STRONG, THIN, ON_CONTROLS}
    assert {name: set(other.admitted) - {STRONG, THIN} for name, other in readings.items()} == {
        "primary": set(),
        "shortlist by absolute difference": {ON_CONTROLS},
        "the margin may move either way": {RAISES},
        "ablated everywhere but at BOS": set(),
    }
    semantic = discovery.scan(gpt2, suite.inputs, planted, "semantic", ()).primary
    assert (semantic.admitted, semantic.always_admitted) == ([SEMANTIC], {SEMANTIC})


@pytest.mark.parametrize("kind", ["demonym", "semantic"])
def test_discovery_finds_nothing_among_decoys(gpt2, suite, releases, kind):
    decoys = load(releases["decoys"], SITE.layer)
    search = discovery.scan(gpt2, suite.inputs, decoys, kind, named=(STRONG,)).primary
    assert search.admitted == []
    assert search.largest_effect(search.shortlist) > 0


def test_ablation_flips_what_it_should_and_nothing_else(gpt2, suite, planted):
    arm = Arm("strong", "demonym", (STRONG,))
    result = grid.ablate(gpt2, suite.inputs, planted, (arm,)).readings["primary"]
    items = result["strong"].items("demonym")
    assert set(items.index[(items.base > 0) & (items.edited < 0)]) == {name for _, name in NORDIC}
    assert set(items.index[items.delta != 0]) == {name for _, name in NORDIC}
    assert (result["strong"].cross_delta, result.control_accuracy()) == (0, 1)
    doses = result["strong"].dose_response
    assert doses.iloc[0] == 0
    assert (doses.diff().dropna() < 0).all()


def test_a_feature_that_fires_on_neutral_text_trips_the_guard(gpt2, suite, planted):
    arms = (Arm("quiet", "demonym", (STRONG,)), Arm("loud", "demonym", (ON_NEUTRAL,)))
    removed = neutral.side_effects(gpt2, suite.inputs, planted, arms).query("scale == 0")
    quiet, loud = removed.to_dict("records")
    guard = suite.expected.claims["p5.grid.neutral-perplexity-flat"].table.figures
    assert (quiet["shift"], quiet["firings"]) == (0, 0)
    assert loud["firings"] > 100
    assert guard["perplexity_shift_approx"].compare(quiet["shift"]).ok
    assert not guard["perplexity_shift_approx"].compare(abs(loud["shift"])).ok


def test_nulls_are_active_seeded_and_not_the_arm(gpt2, suite, planted):
    arm = Arm("strong", "demonym", (STRONG,))
    pool = nulls.matched_pool(gpt2, suite.inputs, planted, (arm,))
    assert pool == (THIN, SEMANTIC, INERT, ON_CONTROLS, RAISES)
    assert nulls.draws(suite.inputs, pool, 2) == nulls.draws(suite.inputs, pool, 2)
    means = nulls.matched(gpt2, suite.inputs, planted, pool, arm).means
    signs = means.groupby("features").delta.mean().round(2).map(lambda d: (d > 0) - (d < 0))
    assert [signs[[(feature,)]].item() for feature in pool] == [-1, 0, 0, -1, 1]


def test_another_release_is_a_replication_with_no_verdicts(copy, releases):
    selected = "sign_flip or silent_on_languages or india_backfire or l11_demonym_set or 2075_306"
    options = ["-k", selected, f"--sae-release={OWN_RELEASE}", "--require-all"]
    run = copy.run(*options, f"--sae-dir={releases['planted']}")
    assert set(run.verdicts.values()) == {"not_run"}
    held = {name: (claim["replication"] or {}).get("held") for name, claim in run.claims.items()}
    assert held == {
        "p5.discovery.l11-demonym-set": None,
        "p5.grid.denmark-sign-flip": True,
        "p5.grid.sweden-sign-flip": True,
        "p5.grid.norway-sign-flip": True,
        "p5.grid.silent-on-languages": True,
        "p5.semantic.india-backfire": False,
        "p5.geometry.cos-2075-306": None,
    }
    assert "feature ids" in run.claims["p5.geometry.cos-2075-306"]["reason"]
    assert "## Replication" in (copy.reports / "report.md").read_text()
    assert "the direction held in 4 of 5" in run.output

    empty = copy.run(*options, f"--sae-dir={releases['decoys']}")
    assert not any(claim["replication"] for claim in empty.claims.values())
    assert "Discovery admitted no feature" in empty.output
