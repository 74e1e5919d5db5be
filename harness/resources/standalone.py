"""A model for a notebook or a script, without pytest or a suite. Importing this loads no torch."""

from os import PathLike, fspath
from pathlib import Path
from typing import get_args

from ..errors import InputError
from ..inference.runner import ENGINES, Runner
from .devices import choose_device
from .loading import agreement, load_beside_reference
from .spec import Dtype
from .weights import parse_source


def load(
    source: str | PathLike[str],
    *,
    device: str = "auto",
    bos: bool | None = None,
    processed: bool = False,
    dtype: str = "float32",
    engine: str = "batched",
) -> Runner:
    """Loads any decoder that TransformerLens supports, and returns a runner for it.

        runner = load("EleutherAI/pythia-70m-deduped")
        logit_difference(runner, ["The opposite of hot is"], "cold", "warm")

    `source` is a folder or a hub id, with an optional @REVISION. `device` is "auto", "cpu", "cuda"
    or "cuda:N". `bos` says whether prompts start with BOS; by default they do if TransformerLens
    starts them so for this model. `processed` folds the layer norms and centres the weights, as
    HookedTransformer.from_pretrained did. `dtype` is "float32", "float16" or "bfloat16", and
    `engine` is "batched" or "reference".

    A self-check that would turn a suite's run red raises an error here: the model must agree with
    plain transformers, and a sample of the batched engine's runs with the reference engine.
    """
    for name, value, choices in (("dtype", dtype, get_args(Dtype)), ("engine", engine, ENGINES)):
        if value not in choices:
            raise InputError(f"{name}={value!r}: choose {', '.join(choices)}")
    name, chosen = fspath(source), choose_device(device)
    found = parse_source(name)
    folder = found if isinstance(found, Path) else found.fetch(name)
    model, plain = load_beside_reference(
        name, folder, chosen, dtype=dtype, processed=processed, bos=bos
    )
    check = agreement(name, plain, Runner(model, "reference"))
    if not check.ok:
        raise RuntimeError(f"TransformerLens and transformers disagree on {name}: {check.detail}")
    return Runner(model, engine, strict=True)
