import pytest

from claimsuite import Rank

from ..experiments import battery
from ..experiments.naming import by_figure_name


def counts_and_ratios(cities, domain, subjects):
    facts = [fact for fact in domain.candidates if fact.subject in subjects]
    counts = {city: cities.count(city) for fact in facts for city in fact.contenders.values()}
    ratios = {subject: cities.skews(domain)[subject] for subject in subjects}
    return by_figure_name(counts) | by_figure_name(ratios, "{}_ratio")


@pytest.mark.claim("p1.corpus.error-city-counts")
def test_error_city_counts(claim, cities, inputs):
    subjects = [fact.subject for fact in inputs.capitals.candidates]
    claim.check(documents=cities.documents, **counts_and_ratios(cities, inputs.capitals, subjects))
    winners = cities.more_common(inputs.capitals)
    claim.check(Australia_more_common=winners["Australia"], Canada_more_common=winners["Canada"])


@pytest.mark.claim("p1.corpus.control-city-counts")
def test_control_city_counts(claim, cities, inputs):
    claim.check(**counts_and_ratios(cities, inputs.counted_cities, ["Japan", "Germany"]))
    winners = cities.more_common(inputs.counted_cities)
    claim.check(Japan_more_common=winners["Japan"], Germany_more_common=winners["Germany"])


@pytest.mark.claim("p1.corpus.india-cooccurrence-inverts")
def test_india_cooccurrence_inverts(claim, cities):
    capital, famous = cities.counts.nearby[["New Delhi", "Mumbai"]]
    claim.check(New_Delhi=capital, Mumbai=famous, ratio=famous / capital if capital else None)


@pytest.mark.claim("p1.corpus.brazil-skew-no-error")
def test_brazil_skew_no_error(claim, count_cities, gpt2, inputs, noise_floors):
    domain = inputs.counted_cities
    with claim.part():
        ranks = gpt2.run("capital ranks", battery.answer_ranks, domain, noise_floors["logit"])
        claim.check(capital_rank=Rank(*ranks.loc["Brazil"]))
    with claim.part():
        cities = count_cities()
        skew, errors = cities.skews(domain)["Brazil"], cities.attested_skews(inputs.capitals)
        order = {"Brazil": skew, "highest error country": max(errors, default=None)}
        claim.check(ratio=skew, order=order)
