"""How often each candidate's answer and rival occur in the corpus."""

from dataclasses import dataclass

import pandas as pd

from harness.inference.corpus import Corpus, count_words
from harness.progress import Progress

from .domain import Domain
from .inputs import Inputs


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
    words = sorted({word for fact in facts for word in (fact.answer, fact.attractors["rival"])})
    sample = inputs.corpus_sample
    documents = Progress(
        corpus.documents(sample.documents), total=sample.documents, desc="corpus", unit="doc"
    )
    found = count_words(documents, words)
    counts = pd.DataFrame(
        [{"word": w, "same_case": found.same_case[w], "any_case": found.any_case[w]} for w in words]
    )
    column = "same_case" if sample.match_case else "any_case"
    return Frequencies(found.documents, counts.set_index("word"), column)
