"""The options that choose a run's device and resources, and what follows from them."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..datafiles import visible_files
from ..errors import InputError
from ..inference.runner import ENGINES
from .devices import Device
from .releases import Release
from .spec import CORPUS, Resources
from .weights import HubModel, parse_source


def add_options(add: Callable[..., object]) -> None:
    add(
        "--device",
        default="auto",
        metavar="auto|cpu|cuda[:N]",
        help="default: auto, which is CUDA if torch can use it",
    )
    add(
        "--model",
        action="append",
        default=[],
        metavar="NAME=SOURCE",
        help="take a model (gpt2, gpt2-medium, ...) from a folder, or from OWNER/NAME[@REVISION]",
    )
    add("--sae-dir", metavar="DIR", help="a local copy of the SAE release, in its hub layout")
    add(
        "--sae-release",
        metavar="NAME[@REVISION]",
        help="pin the SAE release, or name another one to replicate the findings on",
    )
    add("--corpus", metavar="DIR", help="count words in these text files, one document each")
    add(
        "--heavy",
        action=argparse.BooleanOptionalAction,
        help="use the larger models and the corpus (default: on a GPU)",
    )
    add("--engine", choices=ENGINES, default="batched", help="default: batched")


@dataclass(frozen=True)
class Sources:
    """Where this run takes each resource from. `requested` names those that it may use."""

    device: Device
    engine: str
    models: dict[str, Path | HubModel]
    corpus: Path | None
    sae: Release
    replicating: bool
    requested: frozenset[str]

    @classmethod
    def parse(cls, option: argparse.Namespace, resources: Resources, device: Device) -> Self:
        replaced = _replaced_models(option.model, resources)
        corpus = None if option.corpus is None else _corpus_folder(option.corpus)
        if corpus and resources.corpus is None:
            raise InputError("--corpus needs a [corpus] in resources.toml")
        sae = _release(option.sae_release, option.sae_dir, resources)
        if option.heavy or (option.heavy is None and device.gpu):
            requested = set(resources.names)
        else:
            requested = {name for name in resources.names if not resources.is_heavy(name)}
        if option.heavy is None:  # to name a source for something is to ask for it
            requested |= {*replaced, *([CORPUS] if corpus else [])}
        return cls(
            device=device,
            engine=option.engine,
            models={name: entry.source for name, entry in resources.models.items()} | replaced,
            corpus=corpus,
            sae=sae,
            replicating=resources.sae is not None and sae.name != resources.sae.release,
            requested=frozenset(requested),
        )


def _replaced_models(values: list[str], resources: Resources) -> dict[str, Path | HubModel]:
    replaced = {}
    for value in values:
        name, _, source = value.partition("=")
        if name not in resources.models or not source:
            names = ", ".join(resources.models)
            raise InputError(f"--model={value}: write NAME=SOURCE, where NAME is one of {names}")
        try:
            replaced[name] = parse_source(source)
        except InputError as error:
            raise InputError(f"--model={name}: {error}") from error
    return replaced


def _release(value: str | None, directory: str | None, resources: Resources) -> Release:
    if resources.sae is None:
        if value or directory:
            raise InputError("--sae-release and --sae-dir need an [sae] in resources.toml")
        return Release("", None, None)
    name, _, revision = (value or resources.sae.release).partition("@")
    folder = None if directory is None else Path(directory).expanduser().resolve()
    if folder and not any(folder.glob("*/cfg.json")):
        raise InputError(f"--sae-dir={directory}: not a folder with a LAYER/cfg.json in it")
    if folder and revision:
        raise InputError("--sae-dir is used as it is, so --sae-release can't name a revision")
    release = Release(name, revision or None, folder)
    if name != resources.sae.release:
        with suppress(ImportError):  # a broken SAELens is the claims' error to report
            release.check(resources.sae.model)
    return release


def _corpus_folder(value: str) -> Path:
    folder = Path(value).expanduser().resolve()
    if not value or not folder.is_dir() or not visible_files(folder):
        raise InputError(f"--corpus={value}: not a folder with text files in it")
    return folder
