"""What an experiment sees of a corpus."""

from collections.abc import Iterator
from typing import Protocol


class Corpus(Protocol):
    """The first argument of an experiment that runs on the `corpus` fixture."""

    def documents(self, limit: int) -> Iterator[str]:
        """The first `limit` documents, or all of them if there are fewer."""
