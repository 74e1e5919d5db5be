"""`claimsuite try`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from ..errors import InputError
from .shared import Commands, add_suite_option, reports_folder, stored_run


def add_commands(commands: Commands) -> None:
    trial = commands.add_parser(
        "try",
        allow_abbrev=False,
        help="run here and on other versions, and compare; takes pytest's options too",
    )
    trial.add_argument(
        "--with",
        dest="versions",
        action="append",
        default=[],
        metavar="NAME==VERSION",
        help="repeatable; default: the newest releases that are allowed",
    )
    trial.add_argument("--report-dir", type=Path, help="default: reports/try")
    trial.add_argument("--markdown", action="store_true", help="for a pull request")
    add_suite_option(trial)
    trial.set_defaults(handler=_try, pytest_options=[])


def _try(options: argparse.Namespace) -> int:
    """Only the diff goes to standard output."""
    from ..report.diff import compare
    from ..report.files import RESULTS
    from ..versions import build_environment

    if "--update-baseline" in options.pytest_options:
        raise InputError("`try` only compares; update the baseline with `run`")
    folder = options.report_dir or reports_folder(options) / "try"
    arguments = [*[f"--suite={options.suite}"] * bool(options.suite), *options.pytest_options]

    def run(python: str | Path, name: str) -> Path:
        results = Path(folder / name / RESULTS)
        results.unlink(missing_ok=True)
        command = [python, "-P", "-m", "harness.cli", "run", f"--report-dir={results.parent}"]
        subprocess.run([*command, *arguments], stdout=sys.stderr)
        if not results.exists():
            raise InputError(f"the run on the {name} versions wrote no record; see above")
        return results

    with tempfile.TemporaryDirectory(prefix="claimsuite-") as environment:
        wanted = ", ".join(options.versions) or "the newest releases"
        print(f"Installing {wanted}...", file=sys.stderr)
        other = build_environment(Path(environment), options.versions)
        current = stored_run(run(sys.executable, "current"))
        diff = compare(current, stored_run(run(other, "other")), strict=True)
    print(diff.as_markdown() if options.markdown else diff.as_text())
    return 0 if diff.clean else 1
