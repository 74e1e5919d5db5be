"""How often each candidate's answer and rival occur in the corpus."""

from dataclasses import dataclass

import pandas as pd

from claimsuite.corpus import Corpus, Progress

from .city_inputs import Cooccurrence
from .domain import Domain, Fact
from .method_inputs import CorpusSample
from .word_counts import Vicinity, count_words

NEAR_ABSENT = frozenset({"lev", "forint", "koruna"})  # the words that paper 3 calls voids
WIDE_SKEW = 10  # so far below its printed skews that another sample would not decide it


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

    def more_common(self, domain: Domain) -> dict[str, str | None]:
        """For each candidate, the more frequent of its answer and its rival; None for a tie."""
        words = {
            fact.subject: (fact.answer, fact.attractors["rival"]) for fact in domain.candidates
        }
        return {
            subject: None if answer == rival else words[subject][rival > answer]
            for subject, (answer, rival) in self._pairs(domain).items()
        }

    def outnumbered(self, domain: Domain) -> set[str]:
        """The candidates whose rival occurs more often than their answer."""
        return {
            subject for subject, (answer, rival) in self._pairs(domain).items() if rival > answer
        }

    def voids(self, domain: Domain, ratio: float) -> set[str]:
        """The answers that their rival outnumbers `ratio` times or more.

        An answer that never occurs counts as occurring once, so that its absence says nothing
        in a corpus where the rival is rare too.
        """
        pairs = zip(domain.candidates, self._pairs(domain).values(), strict=True)
        return {fact.answer for fact, (answer, rival) in pairs if rival >= ratio * max(answer, 1)}

    def _pairs(self, domain: Domain) -> dict[str, tuple[int, int]]:
        return {
            fact.subject: (self.count(fact.answer), self.count(fact.attractors["rival"]))
            for fact in domain.candidates
        }


def count(
    corpus: Corpus, facts: tuple[Fact, ...], sample: CorpusSample, near: Cooccurrence | None = None
) -> Frequencies:
    """With `near`, the counts have a `nearby` column too."""
    vicinity = Vicinity(near.anchor, near.characters) if near else None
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
