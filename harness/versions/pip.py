"""pip, with the user's own indexes, constraints and credentials."""

import sys
from collections.abc import Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from ..errors import InputError, shortened
from .processes import run_child

LISTING = "Available versions: "


class NotInstallable(InputError):
    """pip could not put a set of versions together."""


def install(python: Path, arguments: Sequence[str]) -> None:
    # Python compiles what is imported, which is a small part of these libraries.
    options = ["--no-compile", "--no-user", "--no-warn-conflicts", "--progress-bar=off"]
    ended = run_child([python, "-P", "-m", "pip", "install", *options, *arguments])
    if ended.status:
        raise NotInstallable(_reason(ended.lines))


def releases(python: Path, package: str) -> list[Version]:
    """Those that suit this Python, oldest first, and without build tags such as +cpu."""
    ended = run_child([python, "-P", "-m", "pip", "index", "versions", "--pre", package])
    listed = next((line for line in ended.lines if line.startswith(LISTING)), None)
    if listed is None:
        raise InputError(f"pip finds no release of {package} for Python {sys.version.split()[0]}")
    found = map(_public, listed.removeprefix(LISTING).split(", "))
    return sorted({version for version in found if version})


def _public(text: str) -> Version | None:
    try:
        return Version(Version(text).public)
    except InvalidVersion:  # from before versions had a standard form
        return None


def _reason(lines: list[str]) -> str:
    """The requirements that conflict, or else pip's errors."""
    lines = [line.strip() for line in lines]
    if "The conflict is caused by:" in lines:
        causes = [*lines[lines.index("The conflict is caused by:") + 1 :], ""]
        causes = [cause.replace("The user requested", "asked for:") for cause in causes]
        return shortened("; ".join(causes[: causes.index("")]))
    errors = [line[7:] for line in lines if line.lower().startswith("error: ")]
    return shortened(errors[-1] if errors else " ".join(lines[-3:]))
