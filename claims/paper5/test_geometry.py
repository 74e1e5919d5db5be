import pytest

from harness.analysis.vectors import cosine
from harness.inference.sites import Site

from ..experiments import geometry
from ..experiments.alignment import Alignment

pytestmark = pytest.mark.xdist_group("gate")  # which has both layers' SAEs loaded


@pytest.fixture
def l11_bank(gpt2, inputs):
    site = Site(inputs.sae_layers.grid, "resid_pre")
    return gpt2.run("L11 vectors", geometry.derive_bank, inputs, site)


@pytest.fixture
def alignments(grid_sae, examined, bank, l11_bank, inputs):
    at_l11 = grid_sae.cosines(l11_bank.vectors["demonym"])
    at_l9 = examined(inputs.sae_layers.anchor).cosines(bank.vectors["demonym"])
    l11 = [(feature, at_l11) for feature in inputs.feature_ids.demonym]
    l9 = [(feature, at_l9) for feature in inputs.feature_ids.anchor_demonym]
    return {"primary": Alignment(l11 + l9), "the layer-11 features alone": Alignment(l11)}


@pytest.mark.claim("p5.geometry.mean-cos-demonym")
def test_mean_cos_demonym(claim, alignments):
    for check, alignment in claim.readings(alignments):
        check(mean_abs_cos_approx=alignment.mean)


@pytest.mark.claim("p5.geometry.mean-cos-is-random")
def test_mean_cos_is_random(claim, alignments, inputs):
    seed = inputs.null_draws.seed
    for check, alignment in claim.readings(alignments):
        check(mean_abs_cos_approx=alignment.mean, chance_percentile=alignment.percentile(seed))
    claim.show(
        "Mean absolute cosine with the demonym vector", alignments["primary"].beside_chance(seed)
    )


@pytest.mark.claim("p5.geometry.cos-306-currencies")
def test_cos_306_currencies(claim, grid_sae, l11_bank):
    row = grid_sae.direction(306)
    cosines = {name: cosine(row, vector) for name, vector in l11_bank.vectors.items()}
    claim.check(cos=cosines["currencies"], most_opposed=cosines)


@pytest.mark.claim("p5.geometry.cos-2075-languages")
def test_cos_2075_languages(claim, grid_sae, l11_bank):
    claim.check(cos=cosine(grid_sae.direction(2075), l11_bank.vectors["languages"]))


@pytest.mark.claim("p5.geometry.cos-2075-306")
def test_cos_2075_306(claim, sae, inputs):
    dictionary = sae.at(inputs.sae_layers.grid)
    claim.check(cos=cosine(dictionary.direction(2075), dictionary.direction(306)))


@pytest.mark.claim("p5.geometry.l11-languages-currencies")
def test_l11_languages_currencies(claim, bank, l11_bank):
    claim.check(
        cos_L8=bank.cosines.languages.currencies, cos_L11=l11_bank.cosines.languages.currencies
    )


@pytest.mark.claim("p5.geometry.l11-currencies-demonym")
def test_l11_currencies_demonym(claim, bank, l11_bank):
    cosines = {
        "cos_L8": bank.cosines.currencies.demonym,
        "cos_L11": l11_bank.cosines.currencies.demonym,
    }
    claim.check(**cosines, order=cosines)
