"""Documents, from local files or streamed from the hub, and whole-word counts over them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from ..datafiles import read_text, visible_files
from .hub_failures import asking_hub

_REMEDY = "--corpus=FOLDER"


class Corpus(Protocol):
    @property
    def edition(self) -> str:
        """A text that changes if the documents do."""

    def documents(self, limit: int) -> Iterator[str]:
        """The first `limit` documents, or all of them if there are fewer."""


@dataclass(frozen=True)
class FolderCorpus:
    """Each file is one document, and they are taken in the order of their paths."""

    folder: Path

    @property
    def edition(self) -> str:
        sizes = [path.stat().st_size for path in visible_files(self.folder)]
        return f"{len(sizes)} files of {sum(sizes)} bytes"

    def documents(self, limit: int) -> Iterator[str]:
        return map(read_text, visible_files(self.folder)[:limit])


@dataclass(frozen=True)
class HubCorpus:
    dataset: str
    commit: str | None

    @property
    def edition(self) -> str:
        return f"commit {self.commit}"

    @classmethod
    def find(cls, dataset: str) -> Self:
        # Asked directly, since `datasets` turns a refusal into a plain FileNotFoundError.
        from huggingface_hub import dataset_info

        with asking_hub(f"corpus ({dataset})", _REMEDY):
            return cls(dataset, dataset_info(dataset, timeout=30).sha)

    def documents(self, limit: int) -> Iterator[str]:
        from datasets import load_dataset

        with asking_hub(f"corpus ({self.dataset})", _REMEDY):
            rows = load_dataset(self.dataset, revision=self.commit, split="train", streaming=True)
            yield from (row["text"] for row in rows.take(limit))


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
