"""`claimsuite run`."""

import argparse
import shlex

from .. import INSTALLED, SUITE_ROOT
from ..errors import InputError
from .shared import Commands, add_suite_option, reports_folder, suite_root


def add_commands(commands: Commands) -> None:
    run = commands.add_parser(
        "run", add_help=False, allow_abbrev=False, help="run the claims; takes pytest's options"
    )
    add_suite_option(run)
    run.set_defaults(handler=_run, pytest_options=[])


def _run(options: argparse.Namespace) -> int:
    import pytest

    class NoPaths:
        def pytest_configure(self, config: pytest.Config) -> None:
            if paths := config.args[1:]:
                raise pytest.UsageError(f"{paths[0]}: select claims with -k or -m, not by path")

    root = suite_root(options)
    for name in ("claims", "conftest.py"):
        if not (root / name).exists():
            raise InputError(
                f"{root} is no suite, as it has no {name}; `claimsuite init` makes one"
            )
    # Naming an ini file and a root keeps out the settings and conftest.py of any project around.
    inis = [root / "pytest.ini", root / "pyproject.toml", SUITE_ROOT / "pyproject.toml"]
    ini = next(path for path in inis if path.exists())
    words = [str(root / "claims"), "-c", str(ini), f"--rootdir={root}", f"--confcutdir={root}"]
    words += ["-n", "auto", "-p", "no:cacheprovider"]
    words += [f"--report-dir={reports_folder(options) / 'latest'}"]
    if options.suite or INSTALLED:
        program = ["claimsuite", "run", *[f"--suite={options.suite}"] * bool(options.suite)]
        words += [f"--started-as={shlex.join(program)}"]
    return int(pytest.main([*words, *options.pytest_options], plugins=[NoPaths()]))
