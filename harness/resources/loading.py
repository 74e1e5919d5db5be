"""Loads a model, and finds out what state it is in."""

from __future__ import annotations

import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import first_line
from ..inference.runner import Runner
from ..verdicts.evidence import Evidence
from ..verdicts.record import Resource, SelfCheck
from . import devices
from .sources import Sources
from .spec import ModelEntry
from .weights import HubModel, sha256, weight_files

if TYPE_CHECKING:
    from ..inference.model import Model
    from ..inference.probes import TransformersReference

# Peak memory while loading and running, in multiples of the float32 weight file.
PROCESSED_MEMORY, UNPROCESSED_MEMORY = 4.0, 1.5
# Unprocessed logits are near 100, where float16 has steps of 0.06.
HALF_PRECISION_NOISE = 0.25
# transformers keeps those large logits, so in float32 it is itself off by about 1e-4.
PLAIN_FACTOR = 4


@dataclass(frozen=True)
class Loaded:
    """`noise` is how far arithmetic alone can move a logit."""

    model: Model
    engine: str
    noise: float
    evidence: Evidence


def import_libraries(workers: int) -> None:
    """They make a great many lasting objects, among which garbage collection wastes seconds."""
    gc.disable()
    try:
        import_module("..inference.probes", __package__)
        gc.freeze()
    finally:
        gc.enable()
    devices.share_threads(workers)


def load_model(
    name: str,
    entry: ModelEntry,
    folder: Path,
    sources: Sources,
    logit_floor: float,
    known: Evidence | None,
) -> Loaded:
    """What is `known` from an earlier load in this run is not found out again."""
    from ..inference.model import Model
    from ..inference.probes import TransformersReference, model_stages

    source, device, files = sources.models[name], sources.device, weight_files(folder)
    dtype = entry.dtype_on(gpu=bool(device.gpu))
    half = dtype != "float32"
    # In half precision the shape of a batch could decide a near-tie.
    engine, noise = ("reference", HALF_PRECISION_NOISE) if half else (sources.engine, logit_floor)

    gc.collect()  # the last heavy model is full of reference cycles
    factor = PROCESSED_MEMORY if entry.processed else UNPROCESSED_MEMORY
    size = sum(file.stat().st_size for file in files) * (0.5 if half else 1)
    devices.require_memory(name, factor * size, device)

    load = partial(Model, folder, device=device.name, dtype=dtype, processed=entry.processed)
    if known:
        return Loaded(load(), engine, noise, known)
    with ThreadPoolExecutor(1) as hashing:
        digests = hashing.map(sha256, files)
        plain, model = TransformersReference.load(folder), load()
    runner = Runner(model, engine, sampled=False)
    checks = [_agreement(name, plain, runner, PLAIN_FACTOR * noise)]
    stages = model_stages(runner, plain, noise)
    failures = [f"{stage.name}: {stage.text}" for stage in stages if stage.failed]
    checks.append(
        SelfCheck(
            name=f"every kind of hook fires once on {name}",
            ok=not failures,
            detail=failures[0] if failures else "on the probes; each later pass is checked too",
        )
    )
    resource = Resource(
        source=str(source),
        revision=folder.name if isinstance(source, HubModel) else None,
        substitute=source != entry.source,
        sha256={file.name: digest for file, digest in zip(files, digests, strict=True)},
        dtype=dtype,
        processed=entry.processed,
        engine=engine,
        tf32=devices.tf32_enabled(),
        fingerprint=stages,
    )
    evidence = Evidence(resources={name: resource}, checks={c.name: c for c in checks})
    return Loaded(model, engine, noise, evidence)


def _agreement(name: str, plain: TransformersReference, runner: Runner, limit: float) -> SelfCheck:
    title = f"TransformerLens agrees with transformers on {name}"
    try:
        gap = plain.gap(runner)
    except RuntimeError as error:
        return SelfCheck(name=title, ok=False, detail=first_line(error))
    detail = f"largest difference in a log-probability {gap:.1e}, limit {limit:g}"
    return SelfCheck(name=title, ok=gap <= limit, detail=detail)
