"""The command-line options, and the settings that follow from them."""

import argparse
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pytest

from .. import INSTALLED
from ..errors import InputError
from ..resources.sources import Sources, add_options


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("claimsuite").addoption
    add(
        "--report-dir",
        metavar="DIR",
        help="where results.json, report.html and report.md go (default: reports/latest)",
    )
    add_options(add)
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


@dataclass(frozen=True)
class Settings:
    sources: Sources
    report_dir: Path
    baseline: Path
    update_baseline: bool
    robustness: bool
    require_all: bool | None
    rerun_options: tuple[str, ...]

    @classmethod
    def parse(cls, config: pytest.Config, sources: Sources) -> Self:
        option = config.option
        report_dir = option.report_dir or config.rootpath / "reports" / "latest"
        return cls(
            sources=sources,
            report_dir=Path(report_dir).expanduser().resolve(),
            baseline=_baseline_file(option, config.rootpath),
            update_baseline=option.update_baseline,
            robustness=option.robustness,
            require_all=option.require_all,
            rerun_options=_rerun_options(option),
        )

    def must_run(self, *, requested: bool) -> bool:
        """On a GPU, --no-heavy still skips. An explicit --require-all spares nothing."""
        if self.require_all is None:
            return requested and self.sources.device.gpu is not None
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
