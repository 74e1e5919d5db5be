"""The experiments that several files of claims share.

A claim needs a resource if it uses the fixture of that name. Each experiment runs at most once in a
worker, however many claims ask for it.
"""

from collections.abc import Callable
from functools import partial

import pandas as pd
import pytest

from claimsuite import Claim, ResourceHandle

from .experiments import battery, continuation, curve, frequency, geometry, lens
from .experiments.domain import Domain
from .experiments.inputs import Inputs
from .experiments.ladder import Questions
from .sizes import Ladder

Crossover = Callable[[lens.Lens, str], dict[str, float | None]]


@pytest.fixture
def currencies(gpt2: ResourceHandle, inputs: Inputs) -> pd.DataFrame:
    domain = inputs.currencies
    return gpt2.run("currency candidates", battery.one_example, domain, domain.candidates)


@pytest.fixture
def currency_controls(gpt2: ResourceHandle, inputs: Inputs) -> pd.DataFrame:
    domain = inputs.currencies
    return gpt2.run("currency controls", battery.one_example, domain, domain.controls)


@pytest.fixture
def languages(gpt2: ResourceHandle, inputs: Inputs) -> pd.DataFrame:
    domain = inputs.languages
    return gpt2.run("language candidates", battery.one_example, domain, domain.candidates)


@pytest.fixture
def show_continuations(claim: Claim, gpt2: ResourceHandle) -> Callable[[Domain], None]:
    return partial(claim.show_if_thorough, "Left to continue", "gpt2", continuation.greedy)


@pytest.fixture
def in_context(gpt2: ResourceHandle, inputs: Inputs) -> curve.Curve:
    counts = range(inputs.example_counts.most + 1)
    return gpt2.run("in-context curve", curve.measure, inputs.countries, counts)


@pytest.fixture
def capitals(gpt2: ResourceHandle, inputs: Inputs) -> pd.DataFrame:
    domain = inputs.capitals
    return gpt2.run("capital candidates", battery.one_example, domain, domain.candidates)


@pytest.fixture
def capital_lens(gpt2: ResourceHandle, inputs: Inputs) -> lens.Lens:
    return gpt2.run("capital lens", lens.follow, inputs.capitals)


@pytest.fixture
def currency_lens(gpt2: ResourceHandle, inputs: Inputs) -> lens.Lens:
    return gpt2.run("currency lens", lens.follow, inputs.currencies)


@pytest.fixture
def language_lens(gpt2: ResourceHandle, inputs: Inputs) -> lens.Lens:
    return gpt2.run("language lens", lens.follow, inputs.languages)


@pytest.fixture
def medians(
    inputs: Inputs, capital_lens: lens.Lens, currency_lens: lens.Lens, language_lens: lens.Lens
) -> Callable[[Crossover], tuple[float | None, float | None]]:
    """The demonym class's median depth and the semantic class's, by one kind of crossover."""

    def by(crossover: Crossover) -> tuple[float | None, float | None]:
        chosen = inputs.demonym_items
        demonym = [crossover(currency_lens, "demonym")[subject] for subject in chosen.currencies]
        demonym += [crossover(language_lens, "demonym")[subject] for subject in chosen.languages]
        semantic = crossover(capital_lens, "rival").values()
        rule = inputs.no_crossover_rule
        return lens.median_depth(demonym, rule), lens.median_depth(semantic, rule)

    return by


@pytest.fixture
def bank(gpt2: ResourceHandle, inputs: Inputs) -> geometry.Bank:
    return gpt2.run("vectors", geometry.derive_bank, inputs.domains, inputs.site)


@pytest.fixture
def count_words(corpus: ResourceHandle, inputs: Inputs) -> Callable[[], frequency.Frequencies]:
    """For a claim that has a part which needs no corpus."""
    facts = inputs.currencies.candidates + inputs.languages.candidates
    return partial(corpus.run, "words", frequency.count, facts, inputs.corpus_sample)


@pytest.fixture
def frequencies(count_words: Callable[[], frequency.Frequencies]) -> frequency.Frequencies:
    return count_words()


@pytest.fixture
def ladder_of(claim: Claim, inputs: Inputs) -> Callable[..., Ladder]:
    """A ladder of some sizes, as in `ladder_of(Medium=gpt2_medium, Large=gpt2_large)`."""
    most = inputs.example_counts.most
    questions = Questions(inputs.currencies, inputs.capitals, inputs.ladder_countries, most)
    return lambda **models: Ladder(claim, models, questions)


@pytest.fixture
def ladder(
    ladder_of: Callable[..., Ladder],
    gpt2: ResourceHandle,
    gpt2_medium: ResourceHandle,
    gpt2_large: ResourceHandle,
    gpt2_xl: ResourceHandle,
) -> Ladder:
    return ladder_of(Small=gpt2, Medium=gpt2_medium, Large=gpt2_large, XL=gpt2_xl)
