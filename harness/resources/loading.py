"""Loads a model, and finds out what state it is in."""

from __future__ import annotations

import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import first_line
from ..fingerprints import Stage
from ..inference.runner import Runner
from ..verdicts.evidence import Evidence
from ..verdicts.noise import noise_of
from ..verdicts.record import Resource, SelfCheck
from ..versions.support import describe
from . import devices
from .devices import Device
from .files import sha256
from .model_files import parameter_count, weight_files
from .sources import Sources
from .spec import ModelEntry
from .weights import HubModel

if TYPE_CHECKING:
    from ..inference.model import Model
    from ..inference.reference import TransformersReference

# Peak memory while loading and running, in multiples of the weights' size.
PROCESSED_MEMORY, UNPROCESSED_MEMORY = 4.0, 1.5
# Both libraries round, and the worst of a whole vocabulary counts.
PLAIN_FACTOR = 4
IMPORT_ADDRESS_SPACE = 1.5e9  # in bytes, for torch, transformers and TransformerLens


@dataclass(frozen=True)
class Loaded:
    """`noise` is how far arithmetic alone can move a logit."""

    model: Model
    engine: str
    noise: float
    evidence: Evidence


def import_libraries(workers: int) -> None:
    """They make a great many lasting objects, among which garbage collection wastes seconds."""
    # An import that runs out of room leaves too little even to report that.
    devices.require_address_space("TransformerLens", IMPORT_ADDRESS_SPACE)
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
    from ..inference.probes import model_stages, try_shortcut

    source, device, files = sources.models[name], sources.device, weight_files(folder)
    dtype = entry.dtype_on(gpu=bool(device.gpu))
    noise = noise_of(dtype, logit_floor)
    conventions: dict[str, Any] = {"dtype": dtype, "processed": entry.processed, "bos": entry.bos}
    if known:
        _make_room(name, folder, device, dtype, processed=entry.processed)
        engine = known.resources[name].engine or sources.engine
        return Loaded(Model(folder, device=device.name, **conventions), engine, noise, known)

    with ThreadPoolExecutor(1) as hashing:
        digests = hashing.map(sha256, files)
        model, plain = load_beside_reference(name, folder, device, **conventions)
    trial = Runner(model, sources.engine, fall_back=True)
    try_shortcut(trial)
    runner = Runner(model, trial.engine, sampled=False, fall_back=True)
    checks = [agreement(name, plain, runner, noise)]
    stages = model_stages(runner, plain, max(noise, 2 * plain.rounding))  # the baseline's, and ours
    checks.append(_hooks_fire(name, stages))
    if fault := trial.fault or runner.fault:
        checks.append(broken_shortcut(name, fault))
    elif runner.engine != sources.engine:
        title, detail = f"{name} runs on the reference engine", f"{model.no_shortcut}"
        checks.append(SelfCheck(name=title, ok=True, detail=detail))
    substitute = source != entry.source
    resource = Resource(
        source=str(source) if substitute else entry.repo,  # the same wherever the suite is kept
        revision=folder.name if isinstance(source, HubModel) else None,
        substitute=substitute,
        sha256={file.name: digest for file, digest in zip(files, digests, strict=True)},
        dtype=dtype,
        processed=entry.processed,
        engine=runner.engine,
        tf32=devices.tf32_enabled(),
        fingerprint=stages,
    )
    evidence = Evidence(resources={name: resource}, checks={c.name: c for c in checks})
    return Loaded(model, runner.engine, noise, evidence)


def load_beside_reference(
    name: str, folder: Path, device: Device, *, dtype: str, processed: bool, bos: bool | None
) -> tuple[Model, TransformersReference]:
    """The reference's weights are dropped before the model's are read."""
    from ..inference.model import Model
    from ..inference.reference import TransformersReference

    _make_room(name, folder, device, dtype, processed=processed)
    plain = TransformersReference.load(folder, "float32" if dtype == "float32" else "auto")
    return Model(folder, device=device.name, dtype=dtype, processed=processed, bos=bos), plain


def agreement(name: str, plain: TransformersReference, runner: Runner, noise: float) -> SelfCheck:
    title = f"TransformerLens agrees with transformers on {name}"
    limit = PLAIN_FACTOR * max(noise_of(plain.dtype, noise), plain.rounding)
    try:
        gap = plain.gap(runner)
    except RuntimeError as error:
        return SelfCheck(name=title, ok=False, detail=first_line(error))
    detail = f"largest difference in a log-probability {gap:.1e}, limit {limit:.2g}"
    return SelfCheck(name=title, ok=gap <= limit, detail=detail)


def broken_shortcut(subject: str, fault: str) -> SelfCheck:
    return SelfCheck(
        name=f"engines agree on {subject}",
        ok=False,
        detail="the batched engine, which reuses the key-value cache and resumes at a later block, "
        f"fails with {describe('transformer-lens', 'transformers', 'torch')} ({fault}), so the "
        "reference engine measured in its place",
    )


def _hooks_fire(name: str, stages: list[Stage]) -> SelfCheck:
    failures = [f"{stage.name}: {stage.text}" for stage in stages if stage.failed]
    return SelfCheck(
        name=f"every kind of hook fires once on {name}",
        ok=not failures,
        detail=failures[0] if failures else "on the probes; each later pass is checked too",
    )


def _make_room(name: str, folder: Path, device: Device, dtype: str, *, processed: bool) -> None:
    gc.collect()  # the last heavy model is full of reference cycles
    size = parameter_count(folder) * (4 if dtype == "float32" else 2)
    factor = PROCESSED_MEMORY if processed else UNPROCESSED_MEMORY
    devices.require_memory(name, factor * size, device)
