import pytest

from harness.verdicts.figures import Rank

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


@pytest.mark.claim("p1.corpus.control-city-counts")
def test_control_city_counts(claim, cities, inputs):
    claim.check(**counts_and_ratios(cities, inputs.counted_cities, ["Japan", "Germany"]))


@pytest.mark.claim("p1.corpus.india-cooccurrence-inverts")
def test_india_cooccurrence_inverts(claim, cities):
    capital, famous = cities.counts.nearby[["New Delhi", "Mumbai"]]
    claim.check(New_Delhi=capital, Mumbai=famous, ratio=famous / capital if capital else None)


@pytest.mark.claim("p1.corpus.brazil-skew-no-error")
def test_brazil_skew_no_error(claim, cities, gpt2, inputs, noise_floors):
    domain = inputs.counted_cities
    ranks = gpt2.run("capital ranks", battery.answer_ranks, domain, noise_floors["logit"])
    skews = cities.skews(domain)
    errors = cities.attested_skews(inputs.capitals)
    claim.check(
        ratio=skews["Brazil"],
        capital_rank=Rank(*ranks.loc["Brazil"]),
        order={"Brazil": skews["Brazil"], "highest error country": max(errors, default=None)},
    )
