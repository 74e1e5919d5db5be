"""`claimsuite run` and `claimsuite report`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from . import SUITE_ROOT
from .errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="claimsuite", description="Verify the findings of the Frequency Prior Series."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", add_help=False, help="run the claims; takes pytest's options")
    report = commands.add_parser("report", help="render a stored run again, without a model")
    report.add_argument("results", type=Path, help="a results.json")
    report.add_argument("--report-dir", type=Path, help="default: the folder of the results")

    options, rest = parser.parse_known_args(argv)
    if options.command == "run":
        return _run(rest)
    parser.parse_args(argv)  # only `run` passes unknown options on
    try:
        _report(options.results, options.report_dir or options.results.parent)
    except InputError as error:
        print(f"claimsuite: {error}", file=sys.stderr)
        return 2
    return 0


def _run(arguments: list[str]) -> int:
    import pytest

    class NoPaths:
        def pytest_configure(self, config: pytest.Config) -> None:
            if paths := config.args[1:]:
                raise pytest.UsageError(f"{paths[0]}: select claims with -k or -m, not by path")

    # The suite's own ini file keeps out the settings and conftest.py of any project around us.
    suite = [str(SUITE_ROOT / "claims"), "-c", str(SUITE_ROOT / "pyproject.toml")]
    defaults = ["-n", "auto", "--report-dir=reports/latest", "-p", "no:cacheprovider"]
    return int(pytest.main([*suite, *defaults, *arguments], plugins=[NoPaths()]))


def _report(results: Path, folder: Path) -> None:
    from .report.files import HTML, write_report
    from .verdicts.record import read_record

    write_report(read_record(results), folder, with_record=False)
    print(f"Report: {folder / HTML}")
