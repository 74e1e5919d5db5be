"""Facts, and the prompts that ask for them."""

from dataclasses import dataclass

from claimsuite import Intervention, Run
from claimsuite.schema import Table, Text

from .prompts import few_shot


class Fact(Table):
    """Its attractors are the rival (a more frequent fact) and the country's adjective."""

    subject: Text
    answer: Text
    rival: Text | None = None
    demonym: Text | None = None

    @property
    def attractors(self) -> dict[str, str]:
        words = {"demonym": self.demonym, "rival": self.rival}
        return {role: word for role, word in words.items() if word}

    @property
    def contenders(self) -> dict[str, str]:
        return {"answer": self.answer, **self.attractors}


@dataclass(frozen=True)
class Domain:
    """Candidates are the facts that the model may get wrong; controls, those that it should not."""

    name: str
    template: str
    exemplars: tuple[Fact, ...]
    candidates: tuple[Fact, ...]
    controls: tuple[Fact, ...] = ()
    bare: bool = False

    def exemplars_for(self, fact: Fact) -> list[Fact]:
        return [exemplar for exemplar in self.exemplars if exemplar.subject != fact.subject]

    def run(self, fact: Fact, *interventions: Intervention, examples: int = 1) -> Run:
        examples *= not self.bare
        shown = self.exemplars_for(fact)[:examples]
        if len(shown) < examples:
            raise ValueError(f"{self.name}: {fact.subject} has fewer than {examples} exemplars")
        pairs = [(exemplar.subject, exemplar.answer) for exemplar in shown]
        return Run(few_shot(self.template, pairs, fact.subject), interventions)
