import pytest


@pytest.mark.claim("p5.grid.base-margins")
def test_base_margins(claim, currencies, languages, inputs):
    chosen = inputs.demonym_items
    claim.check(**currencies.demonym_margin[list(chosen.currencies)])
    claim.check(**languages.demonym_margin[list(chosen.languages)])
