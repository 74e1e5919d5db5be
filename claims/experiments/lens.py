"""Follow each candidate's answer and attractors up the stack with the logit lens."""

from dataclasses import dataclass

import pandas as pd

from harness.inference.crossovers import decisive_crossover, earliest_crossover
from harness.inference.runner import Runner

from .battery import named_tokens
from .domain import Domain


@dataclass(frozen=True)
class Lens:
    """`types` has each item's leading role at the last checkpoint.

    `crossovers` has a row for each item and attractor, with None where there is no crossover.
    """

    types: pd.DataFrame
    crossovers: pd.DataFrame

    def earliest(self, attractor: str) -> dict[str, float | None]:
        return self._depths("earliest", attractor)

    def decisive(self, attractor: str) -> dict[str, float | None]:
        return self._depths("decisive", attractor)

    def error_depths(self) -> dict[str, float]:
        """The earliest crossover of each error, against the attractor that it loses to."""
        table = self.crossovers.join(self.types, on="subject")
        errors = table[table["attractor"] == table["type"]]
        return dict(zip(errors["subject"], errors["earliest"], strict=True))

    def _depths(self, kind: str, attractor: str) -> dict[str, float | None]:
        rows = self.crossovers[self.crossovers["attractor"] == attractor]
        return dict(zip(rows["subject"], rows[kind], strict=True))


def follow(runner: Runner, domain: Domain) -> Lens:
    named = [named_tokens(runner, domain, fact) for fact in domain.candidates]
    runs = [domain.run(fact) for fact in domain.candidates]
    lenses = runner.lens(runs, [list(tokens.values()) for tokens in named])

    types, crossovers = [], []
    for fact, tokens, lens in zip(domain.candidates, named, lenses, strict=True):
        logits = pd.DataFrame(lens, columns=list(tokens))
        types.append({"subject": fact.subject, "type": logits.iloc[-1].idxmax()})
        for attractor in fact.attractors:
            margins = (logits[attractor] - logits["answer"]).tolist()
            crossovers.append(
                {
                    "subject": fact.subject,
                    "attractor": attractor,
                    "earliest": earliest_crossover(margins),
                    "decisive": decisive_crossover(margins),
                    "margins": margins,
                }
            )
    return Lens(pd.DataFrame(types).set_index("subject"), pd.DataFrame(crossovers, dtype=object))
