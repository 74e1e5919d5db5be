"""The `claimsuite` command."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import INSTALLED, SUITE_ROOT
from .errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(argv)
    try:
        if options.command == "run":
            return _run(rest)
        if options.command == "try":
            return _try(options.versions, options.report_dir, rest, markdown=options.markdown)
        parser.parse_args(argv)  # only those two pass unknown options on
        if options.command == "diff":
            return _diff(options.old, options.new, markdown=options.markdown)
        return _report(options.results, options.report_dir or options.results.parent)
    except InputError as error:
        print(f"claimsuite: {error}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="claimsuite", description="Verify the findings of the Frequency Prior Series."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", add_help=False, help="run the claims; takes pytest's options")

    report = commands.add_parser("report", help="render a stored run again, without a model")
    report.add_argument("results", type=Path, help="a results.json")
    report.add_argument("--report-dir", type=Path, help="default: the folder of the results")

    diff = commands.add_parser("diff", help="compare two stored runs; exits 1 on drift")
    diff.add_argument("old", type=Path, help="a results.json")
    diff.add_argument("new", type=Path, help="a results.json")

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
    trial.add_argument("--report-dir", type=Path, default=Path("reports/try"))
    for command in (diff, trial):
        command.add_argument("--markdown", action="store_true", help="for a pull request")
    return parser


def _run(arguments: list[str]) -> int:
    import pytest

    class NoPaths:
        def pytest_configure(self, config: pytest.Config) -> None:
            if paths := config.args[1:]:
                raise pytest.UsageError(f"{paths[0]}: select claims with -k or -m, not by path")

    # The suite's own ini file keeps out the settings, plugins and conftest.py of any project.
    suite = [str(SUITE_ROOT / "claims"), "-c", str(SUITE_ROOT / "pyproject.toml")]
    defaults = ["-n", "auto", "--report-dir=reports/latest", "-p", "no:cacheprovider"]
    defaults += ["--started-as=claimsuite run"] if INSTALLED else []
    return int(pytest.main([*suite, *defaults, *arguments], plugins=[NoPaths()]))


def _report(results: Path, folder: Path) -> int:
    from .report.files import HTML, write_report
    from .verdicts.record import read_record

    write_report(read_record(results), folder, with_record=False)
    print(f"Report: {folder / HTML}")
    return 0


def _diff(old: Path, new: Path, *, markdown: bool, strict: bool = False) -> int:
    from .report.diff import compare
    from .verdicts.record import read_record

    diff = compare(read_record(old), read_record(new), strict=strict)
    print(diff.as_markdown() if markdown else diff.as_text())
    return 0 if diff.clean else 1


def _try(versions: list[str], folder: Path, arguments: list[str], *, markdown: bool) -> int:
    """Only the diff goes to standard output."""
    from .report.files import RESULTS
    from .versions import build_environment

    if "--update-baseline" in arguments:
        raise InputError("`try` only compares; update the baseline with `run`")

    def run(python: str | Path, name: str) -> Path:
        results = folder / name / RESULTS
        before = results.exists() and results.stat().st_mtime_ns
        command = [python, "-P", "-m", "harness.cli", "run", f"--report-dir={results.parent}"]
        subprocess.run([*command, *arguments], stdout=sys.stderr)
        if (results.exists() and results.stat().st_mtime_ns) == before:
            raise InputError(f"the run on the {name} versions wrote no record; see above")
        return results

    with tempfile.TemporaryDirectory(prefix="claimsuite-") as environment:
        print(f"Installing {', '.join(versions) or 'the newest releases'}...", file=sys.stderr)
        other = build_environment(Path(environment), versions)
        current = run(sys.executable, "current")
        return _diff(current, run(other, "other"), markdown=markdown, strict=True)


if __name__ == "__main__":
    sys.exit(main())
