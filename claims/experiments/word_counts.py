"""Whole-word counts over a corpus's documents."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Vicinity:
    """The text within `reach` characters of the whole word `anchor`, in its own case."""

    anchor: str
    reach: int

    def count(self, document: str, mentions: Iterable[re.Match[str]]) -> int:
        """A mention counts once, however many anchors it is near."""
        anchors = list(_whole_word(self.anchor).finditer(document))
        return sum(
            any(max(m.start() - a.end(), a.start() - m.end()) <= self.reach for a in anchors)
            for m in mentions
        )


@dataclass(frozen=True)
class WordCounts:
    """`nearby` is the part of `same_case` that lies in the vicinity, if one was given."""

    documents: int
    same_case: Counter[str]
    any_case: Counter[str]
    nearby: Counter[str]


def count_words(
    documents: Iterable[str], words: Iterable[str], vicinity: Vicinity | None = None
) -> WordCounts:
    patterns = {word: _whole_word(word, re.IGNORECASE) for word in words}
    same_case: Counter[str] = Counter()
    any_case: Counter[str] = Counter()
    nearby: Counter[str] = Counter()
    seen = 0
    for document in documents:
        seen += 1
        lowered = document.lower()
        for word, pattern in patterns.items():
            if word.lower() in lowered:  # far quicker than the pattern, and seldom true
                found = list(pattern.finditer(document))
                exact = [mention for mention in found if mention[0] == word]
                same_case[word] += len(exact)
                any_case[word] += len(found)
                if vicinity:
                    nearby[word] += vicinity.count(document, exact)
    return WordCounts(seen, same_case, any_case, nearby)


def _whole_word(word: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(rf"\b{re.escape(word)}\b", flags)
