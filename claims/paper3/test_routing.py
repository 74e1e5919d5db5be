import pytest


def share(answers, route):
    return (answers.route == route).mean()


@pytest.mark.claim("p3.routing.languages-n1")
def test_languages_n1(claim, languages, show_continuations, inputs):
    show_continuations(inputs.languages)
    shares = {"demonym": share(languages, "demonym"), "semantic": share(languages, "rival")}
    claim.check(**shares, order=shares)


@pytest.mark.claim("p3.routing.currencies-n1")
def test_currencies_n1(claim, currencies, show_continuations, inputs):
    show_continuations(inputs.currencies)
    shares = {"demonym": share(currencies, "demonym"), "euro": share(currencies, "rival")}
    claim.check(**shares, order=shares)


@pytest.mark.claim("p3.routing.currencies-accuracy-low")
def test_currencies_accuracy_low(claim, currencies):
    claim.check(accuracy_n1=currencies.correct.mean())


@pytest.mark.claim("p3.routing.demonym-examples")
def test_demonym_examples(claim, languages, currencies):
    claim.check(Brazil=languages.top_token["Brazil"], Norway=currencies.top_token["Norway"])
