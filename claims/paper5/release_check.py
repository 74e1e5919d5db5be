"""Is a loaded SAE the paper's? In any other, the paper's feature ids mean nothing.

The author's companion page gives some features' cosines with the domain vectors. They depend on no
choice about ablation, so they tell another SAE apart from a finding that fails.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from claimsuite.vectors import cosine

from ..experiments.geometry import Bank
from ..experiments.inputs import Inputs

if TYPE_CHECKING:
    from claimsuite.saes import Sae

COSINES = Path(__file__).parents[2] / "expected" / "paper5" / "decoder-cosines.csv"
# Our vectors give the paper's own cosines to within 0.005. Another SAE misses by 0.1 or more.
TOLERANCE = 0.02


@dataclass(frozen=True)
class Match:
    ok: bool
    detail: str


@cache
def page_cosines() -> pd.DataFrame:
    return pd.read_csv(COSINES, comment="#")


def layers() -> set[int]:
    """Those for which the page gives cosines."""
    return set(page_cosines()["layer"])


def compare(dictionary: Sae, layer: int, bank: Bank) -> Match:
    table = page_cosines()[page_cosines()["layer"] == layer]
    if (highest := table["feature"].max()) >= dictionary.n_features:
        return Match(False, f"it has {dictionary.n_features} features, and so no {highest}")
    measured = [
        cosine(_direction(dictionary, feature), bank.vectors[vector])
        for feature, vector in zip(table["feature"], table["vector"], strict=True)
    ]
    table = table.assign(measured=measured, gap=(table["cosine"] - measured).abs())
    close = table["gap"] <= TOLERANCE
    worst = table.sort_values("gap").iloc[-1]
    return Match(
        bool(close.all()),
        f"{close.sum()} of {len(table)} decoder cosines are within {TOLERANCE} of those on the "
        f"author's companion page; the furthest is that of feature {worst['feature']} with the "
        f"{worst['vector']} vector, {worst['measured']:.3f} against {worst['cosine']:.3f}",
    )


@cache
def _direction(dictionary: Sae, feature: int) -> np.ndarray:
    """Every claim checks under every reading, and each fetch of a row waits for the device."""
    return dictionary.direction(feature)


def vectors_are_known(inputs: Inputs) -> bool:
    """False if one of the lists behind them is a guess, as any value from --inputs is."""
    behind = (
        *(inputs.vector_site, inputs.currency_prompt, inputs.language_prompt),
        *(inputs.currency_candidates, inputs.currency_controls),
        *(inputs.language_candidates_named, inputs.language_candidates_guessed),
        *(inputs.language_controls_named, inputs.language_controls_guessed),
    )
    return all(one.source != "assumed" for one in behind)
