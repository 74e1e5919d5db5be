import pytest

from ..experiments.lens import Lens


@pytest.mark.claim("p3.depth.early-items")
def test_early_items(claim, language_lens, currency_lens):
    claim.check(
        Brazil_depth_approx=language_lens.error_depths().get("Brazil"),
        Bulgaria_depth_approx=currency_lens.error_depths().get("Bulgaria"),
    )


@pytest.mark.claim("p3.depth.late-items")
def test_late_items(claim, language_lens):
    depths = language_lens.error_depths()
    claim.check(
        Switzerland_depth_approx=depths.get("Switzerland"),
        Egypt_depth_approx=depths.get("Egypt"),
    )


@pytest.mark.claim("p3.depth.two-modes-both-domains")
def test_two_modes_both_domains(claim, language_lens, currency_lens):
    languages = language_lens.error_depths().values()
    currencies = currency_lens.error_depths().values()
    claim.check(
        languages_early_depth_approx=min(languages, default=None),
        languages_late_depth_approx=max(languages, default=None),
        currencies_early_depth_approx=min(currencies, default=None),
        currencies_late_depth_approx=max(currencies, default=None),
    )


@pytest.mark.claim("p3.depth.erratum-equal-medians")
def test_erratum_equal_medians(claim, medians):
    demonym, semantic = medians(Lens.decisive)
    claim.check(demonym_median_depth=demonym, semantic_median_depth=semantic)
