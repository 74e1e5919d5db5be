"""Checks an interpretability paper's findings on the real model.

    import claimsuite as cs

    runner = cs.load("openai-community/gpt2")
    prompt = "When Mary and John went to the store, John gave a drink to"
    cs.logit_difference(runner, [cs.Run(prompt, (cs.ScaleHead(9, 9),))], "Mary", "John")

The names here and in this package's modules are the public API, and docs/api.md describes them.
Importing them loads neither torch nor pytest.
"""

from importlib.util import find_spec
from pathlib import Path

_harness = find_spec("harness")
if _harness and _harness.origin and not Path(_harness.origin).with_name("suite.py").exists():
    raise ImportError(f"{_harness.origin} hides claimsuite's package `harness`; rename it")

from harness.analysis.estimates import Mean, Ratio, Share
from harness.analysis.scoring import logit_difference
from harness.errors import InputError, NotApplicable
from harness.inference.engines import Run
from harness.inference.interventions import (
    AddVector,
    CutEdges,
    Intervention,
    Patch,
    ProjectOut,
    ScaleHead,
)
from harness.inference.runner import Runner
from harness.inference.sites import Positions, Site
from harness.measuring.claim import Claim
from harness.measuring.handles import ResourceHandle
from harness.resources.standalone import load
from harness.verdicts.inputs import Input, InputSet
from harness.verdicts.number_figure import Rank
from harness.verdicts.record import Point

__all__ = [
    # Running a model
    "load",
    "Runner",
    "Run",
    "Site",
    "Positions",
    "logit_difference",
    # Interventions
    "Intervention",
    "AddVector",
    "ProjectOut",
    "ScaleHead",
    "Patch",
    "CutEdges",
    # In a test
    "Claim",
    "ResourceHandle",
    "Mean",
    "Share",
    "Ratio",
    "Rank",
    "Point",
    # Inputs and errors
    "Input",
    "InputSet",
    "InputError",
    "NotApplicable",
]
