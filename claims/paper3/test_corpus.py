import pytest


@pytest.mark.claim("p3.corpus.euro-skew")
def test_euro_skew(claim, frequencies, inputs):
    skews = frequencies.skews(inputs.currencies)
    attested = frequencies.attested_skews(inputs.currencies)
    claim.check(
        documents=frequencies.documents,
        franc_ratio=skews["Switzerland"],
        forint_ratio=skews["Hungary"],
        lowest_ratio=min(attested, default=None),
        highest_ratio=max(attested, default=None),
    )


@pytest.mark.claim("p3.corpus.koruna-absent")
def test_koruna_absent(claim, frequencies):
    claim.check(koruna_count=frequencies.count("koruna"), documents=frequencies.documents)


@pytest.mark.claim("p3.corpus.void-currencies")
def test_void_currencies(claim, frequencies, inputs):
    domain = inputs.currencies
    claim.check(
        words=frequencies.voids(domain, inputs.void_threshold.ratio),
        range_low=min(frequencies.count(fact.answer) for fact in domain.candidates),
        range_high_ratio=max(frequencies.attested_skews(domain), default=None),
    )


@pytest.mark.claim("p3.corpus.language-skew")
def test_language_skew(claim, frequencies, inputs):
    skews = frequencies.skews(inputs.languages)
    claim.check(Egypt_ratio=skews["Egypt"], Pakistan_ratio=skews["Pakistan"])


@pytest.mark.claim("p3.corpus.brazil-skew-not-the-error")
def test_brazil_skew_not_the_error(claim, frequencies, languages, inputs):
    claim.check(
        spanish_portuguese_ratio=frequencies.skews(inputs.languages)["Brazil"],
        error=languages.route["Brazil"],
    )
