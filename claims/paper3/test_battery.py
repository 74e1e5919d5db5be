import pytest


@pytest.mark.claim("p3.battery.krona-koruna-alias")
def test_krona_koruna_alias(claim, currencies):
    claim.check(first_piece=set(currencies.answer_token[["Sweden", "Czechia"]]))


@pytest.mark.claim("p3.battery.minor-currencies-unknown")
def test_minor_currencies_unknown(claim, currencies, currency_controls):
    claim.check(
        control_answers=set(currency_controls.answer[currency_controls.correct]),
        candidate_accuracy=currencies.correct.mean(),
    )
