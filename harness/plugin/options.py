"""The command-line options, and the settings that follow from them."""

import argparse
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pytest

from .. import INSTALLED
from ..datafiles import visible_files
from ..errors import InputError
from ..inference.devices import Device
from ..inference.releases import Release
from ..inference.runner import ENGINES
from ..inference.weights import HubModel, parse_source
from .suite import CORPUS, Resources


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("claimsuite").addoption
    add(
        "--report-dir",
        metavar="DIR",
        help="where results.json, report.html and report.md go (default: reports/latest)",
    )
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
    add(
        "--require-all",
        action=argparse.BooleanOptionalAction,
        help="fail the claims that could not be run (default: on a GPU)",
    )
    add("--baseline", metavar="FILE", help="default: expected/baseline.json")
    add("--update-baseline", action="store_true", help="accept this run's figures as the baseline")
    add(
        "--robustness",
        action="store_true",
        help="also run the claims under fixtures/variations.toml",
    )
    add("--engine", choices=ENGINES, default="batched", help="default: batched")


@dataclass(frozen=True)
class Settings:
    device: Device
    engine: str
    report_dir: Path
    baseline: Path
    update_baseline: bool
    robustness: bool
    models: dict[str, Path | HubModel]
    corpus: Path | None
    sae: Release
    replicating: bool
    requested: frozenset[str]
    require_all: bool | None
    rerun_options: tuple[str, ...]

    @classmethod
    def parse(cls, config: pytest.Config, resources: Resources, device: Device) -> Self:
        option = config.option
        replaced = _replaced_models(option.model, resources)
        corpus = None if option.corpus is None else _corpus_folder(option.corpus)
        sae = _release(option.sae_release, option.sae_dir, resources)
        if option.heavy or (option.heavy is None and device.gpu):
            requested = set(resources.names)
        else:
            requested = {name for name in resources.names if not resources.is_heavy(name)}
        if option.heavy is None:  # to name a source for something is to ask for it
            requested |= {*replaced, *([CORPUS] if corpus else [])}
        report_dir = option.report_dir or config.rootpath / "reports" / "latest"
        return cls(
            device=device,
            engine=option.engine,
            report_dir=Path(report_dir).expanduser().resolve(),
            baseline=_baseline_file(option, config.rootpath),
            update_baseline=option.update_baseline,
            robustness=option.robustness,
            models={name: entry.source for name, entry in resources.models.items()} | replaced,
            corpus=corpus,
            sae=sae,
            replicating=sae.name != resources.sae.release,
            requested=frozenset(requested),
            require_all=option.require_all,
            rerun_options=_rerun_options(option),
        )

    def must_run(self, *, requested: bool) -> bool:
        """On a GPU, --no-heavy still skips. An explicit --require-all spares nothing."""
        if self.require_all is None:
            return requested and self.device.gpu is not None
        return self.require_all

    def rerun_command(self, claim_id: str, *, heavy: bool) -> str:
        program = ["claimsuite", "run", "-n0"] if INSTALLED else ["pytest", "claims/"]
        options = [*self.rerun_options, *(["--heavy"] if heavy else [])]
        return shlex.join([*program, "-k", claim_id, *options])


def accept_command(config: pytest.Config) -> str:
    """The run's own selection and options again, with --update-baseline."""
    option = config.option
    words = ["claimsuite", "run"] if INSTALLED else ["pytest", *config.args, "-n", "auto"]
    words += ["-k", option.keyword] if option.keyword else []
    words += ["-m", option.markexpr] if option.markexpr else []
    words += _rerun_options(option)
    words += [] if option.heavy is None else ["--heavy" if option.heavy else "--no-heavy"]
    words += ["--baseline=baseline.json"] if INSTALLED and not option.baseline else []
    return shlex.join([*words, "--update-baseline"])


def _baseline_file(option: argparse.Namespace, root: Path) -> Path:
    if option.baseline is None:
        if INSTALLED and option.update_baseline:
            raise InputError("--update-baseline needs --baseline=FILE outside a checkout")
        return root / "expected" / "baseline.json"
    path = Path(option.baseline).expanduser().resolve()
    # A mistyped name must not pass for a baseline from which nothing has drifted.
    if not path.exists() and not option.update_baseline:
        raise InputError(f"--baseline={option.baseline}: no such file; --update-baseline makes it")
    return path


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


def _rerun_options(option: argparse.Namespace) -> tuple[str, ...]:
    """The options that bear on what a claim measures."""
    options = [f"--model={value}" for value in option.model]
    for name in ("corpus", "sae-dir", "sae-release", "baseline"):
        if value := getattr(option, name.replace("-", "_")):
            options.append(f"--{name}={value}")
    if option.device != "auto":
        options.append(f"--device={option.device}")
    if option.engine != "batched":
        options.append(f"--engine={option.engine}")
    return tuple(options)
