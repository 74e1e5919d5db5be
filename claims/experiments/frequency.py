"""How often each candidate's answer and rival occur in the corpus."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from harness.progress import Progress
from harness.resources.corpus import Corpus, Vicinity, count_words

from .domain import Domain, Fact
from .inputs import Inputs
from .method_inputs import CorpusSample


@dataclass(frozen=True)
class Frequencies:
    """`counts` keeps both ways of counting each word; `column` is the one that claims use."""

    documents: int
    counts: pd.DataFrame
    column: str

    def count(self, word: str) -> int:
        return int(self.counts[self.column][word])

    def skews(self, domain: Domain) -> dict[str, float | None]:
        """Rival over answer for each candidate, or None where the answer never occurs."""
        return {
            subject: rival / answer if answer else None
            for subject, (answer, rival) in self._pairs(domain).items()
        }

    def attested_skews(self, domain: Domain) -> list[float]:
        return [skew for skew in self.skews(domain).values() if skew is not None]

    def voids(self, domain: Domain, ratio: float) -> set[str]:
        """The answers that their rival outnumbers `ratio` times or more."""
        pairs = zip(domain.candidates, self._pairs(domain).values(), strict=True)
        return {fact.answer for fact, (answer, rival) in pairs if rival >= ratio * answer}

    def _pairs(self, domain: Domain) -> dict[str, tuple[int, int]]:
        return {
            fact.subject: (self.count(fact.answer), self.count(fact.attractors["rival"]))
            for fact in domain.candidates
        }


def count(corpus: Corpus, inputs: Inputs) -> Frequencies:
    facts = inputs.currencies.candidates + inputs.languages.candidates
    return _tally(corpus, facts, inputs.corpus_sample)


def count_cities(corpus: Corpus, inputs: Inputs) -> Frequencies:
    """Paper 1's counts, which come from a larger sample and have a `nearby` column too."""
    facts = inputs.counted_cities.candidates + inputs.patched_capitals.candidates
    vicinity = Vicinity(inputs.cooccurrence.anchor, inputs.cooccurrence.characters)
    return _tally(corpus, facts, inputs.city_sample, vicinity)


def _tally(
    corpus: Corpus, facts: Sequence[Fact], sample: CorpusSample, vicinity: Vicinity | None = None
) -> Frequencies:
    words = sorted({word for fact in facts for word in (fact.answer, fact.attractors["rival"])})
    documents = Progress(
        corpus.documents(sample.documents), total=sample.documents, desc="corpus", unit="doc"
    )
    found = count_words(documents, words, vicinity)
    ways = {"same_case": found.same_case, "any_case": found.any_case}
    ways |= {"nearby": found.nearby} if vicinity else {}
    counts = pd.DataFrame({"word": w} | {way: n[w] for way, n in ways.items()} for w in words)
    column = "same_case" if sample.match_case else "any_case"
    return Frequencies(found.documents, counts.set_index("word"), column)
