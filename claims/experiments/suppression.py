"""Paper 4's attempts to suppress one class of error: by a direction, an edge, or whole heads."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from claimsuite import CutEdges, Intervention, Positions, ProjectOut, Runner

from . import panel
from .ablation import locate, scaled
from .battery import score_across
from .geometry import Bank
from .inputs import Inputs
from .panel import ATTRACTORS, Item
from .prompts import SLOT

Edit = Callable[[Item], Sequence[Intervention]]


@dataclass(frozen=True)
class Outcome:
    """A row for each item and `edit`, the first of which is none. A control has no margin."""

    answers: pd.DataFrame

    @property
    def margins(self) -> pd.DataFrame:
        """The mean margin: a row an edit, a column a class of error."""
        return self.answers.pivot_table("margin", "edit", "kind", sort=False)[list(ATTRACTORS)]

    @property
    def before(self) -> "pd.Series[float]":
        return self.margins.iloc[0]

    @property
    def after(self) -> pd.DataFrame:
        return self.margins.iloc[1:]

    @property
    def drops(self) -> pd.DataFrame:
        return -self.after.sub(self.before)

    @property
    def controls(self) -> pd.DataFrame:
        return self.answers[self.answers["kind"] == "control"]


def unedited(runner: Runner, inputs: Inputs) -> Outcome:
    return _apply(runner, panel.all_errors(inputs), {})


def project_out(runner: Runner, inputs: Inputs, bank: Bank) -> Outcome:
    def edit(positions: Positions, _: Item) -> list[ProjectOut]:
        return [ProjectOut(bank.site, bank.vectors["demonym"], positions)]

    variants = {"at the last position": Positions.LAST, "at every position": Positions.ALL}
    edits = {name: partial(edit, positions) for name, positions in variants.items()}
    return _apply(runner, panel.all_errors(inputs), edits)


def cut_edges(runner: Runner, inputs: Inputs) -> Outcome:
    """From the last position to the exemplar's answer."""

    def edit(heads: tuple[str, ...], item: Item) -> list[CutEdges]:
        keys = exemplar_answer_positions(runner, item)
        return [CutEdges(*locate(name), keys) for name in heads]

    variants = {
        "in the demonym circuit's heads": inputs.class_heads.demonym,
        "in the three retrieval heads": inputs.retrieval_heads.heads,
    }
    edits = {name: partial(edit, heads) for name, heads in variants.items()}
    return _apply(runner, panel.all_errors(inputs), edits)


def zero_heads(runner: Runner, inputs: Inputs) -> Outcome:
    """Each edit is named for the heads that it removes: a class's, or the three retrieval heads."""
    edits: dict[str, Edit] = {
        "demonym": lambda _: scaled(inputs.class_heads.demonym, 0, Positions.LAST),
        "semantic": lambda _: scaled(inputs.class_heads.semantic, 0, Positions.LAST),
        "retrieval": lambda _: scaled(inputs.retrieval_heads.heads, 0, Positions.LAST),
    }
    return _apply(runner, panel.everything(inputs), edits)


def exemplar_answer_positions(runner: Runner, item: Item) -> tuple[int, ...]:
    exemplar = item.domain.exemplars_for(item.fact)[0]
    question = item.domain.template.replace(SLOT, exemplar.subject)
    start = len(runner.model.prompt_tokens(question))
    return tuple(range(start, start + len(runner.model.word_tokens(exemplar.answer))))


def _apply(runner: Runner, items: Sequence[Item], edits: Mapping[str, Edit]) -> Outcome:
    edits = {"none": lambda _: (), **edits}
    trials = [(name, item) for name in edits for item in items]
    table = score_across(
        runner, [(item.domain, item.fact, item.run(*edits[name](item))) for name, item in trials]
    )
    table = table.assign(
        edit=[name for name, _ in trials],
        kind=[item.kind for _, item in trials],
        domain=[item.domain.name for _, item in trials],
    )
    table["margin"] = [
        row[f"{ATTRACTORS[row['kind']]}_margin"] if row["kind"] in ATTRACTORS else math.nan
        for _, row in table.iterrows()
    ]
    return Outcome(table[["edit", "kind", "domain", "top_token", "correct", "margin"]])
