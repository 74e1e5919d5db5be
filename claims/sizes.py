"""The scale ladder as a test sees it: the sizes of GPT-2, of which some may be missing."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from claimsuite import Claim, ResourceHandle

from .experiments.ladder import Questions, Rung, climb


@dataclass(frozen=True)
class Ladder:
    """Asking for a size that can't be had ends the `claim.part()` in which it is asked for."""

    claim: Claim
    models: Mapping[str, ResourceHandle]
    questions: Questions

    def __getitem__(self, size: str) -> Rung:
        return self.models[size].run("ladder", climb, self.questions)

    def whole(self) -> dict[str, Rung]:
        return {size: self[size] for size in self.models}

    def each(self) -> Iterator[tuple[str, Rung]]:
        """The sizes that can be had. The body of the loop runs as a part of its own for each."""
        for size in self.models:
            with self.claim.part():
                yield size, self[size]

    def show(self, title: str, table_of: Callable[[Rung], pd.DataFrame]) -> None:
        """One table in the report, with the rows of each size that can be had."""
        if tables := {size: table_of(rung) for size, rung in self.each()}:
            self.claim.show(title, pd.concat(tables, names=["model"]))

    def show_currency_continuations(self) -> None:
        self.show("The currencies with one example, left to continue", lambda r: r.continuations)

    def show_capital_continuations(self) -> None:
        title = "The capitals with one example, left to continue"
        self.show(title, lambda rung: rung.capital_continuations)
