"""What a trial is asked to install."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import InputError
from ..user_paths import user_path

URL = re.compile(r"[a-z][a-z0-9+]*://")
Releases = Callable[[str], list[Version]]


@dataclass(frozen=True)
class Wish:
    """`pins` are releases by package, and `sources` are URLs, folders and wheel files.

    `newest` moves everything else as far forward as it can go. `force` installs the pins whatever
    other packages require of them, as is always done for a source.
    """

    pins: dict[str, str] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    newest: bool = False
    pre: bool = False
    force: bool = False

    @classmethod
    def parse(
        cls, texts: Sequence[str], releases: Releases, *, newest: bool, pre: bool, force: bool
    ) -> Self:
        """A name alone, or one with a range, stands for its newest release."""
        pins: dict[str, str] = {}
        sources = []
        for text in texts:
            if source := _source(text):
                sources.append(source)
                continue
            needed = Requirement(text)
            name, version = canonicalize_name(needed.name), _release(needed, releases, pre=pre)
            if pins.setdefault(name, version) != version:
                raise InputError(f"--with names {name} twice, as {pins[name]} and as {version}")
        return cls(pins, tuple(sources), newest, pre, force)

    def with_pin(self, package: str, version: Version | str) -> Self:
        return replace(self, pins={package: str(version)} | self.pins)

    @property
    def requirements(self) -> list[str]:
        return [f"{name}=={version}" for name, version in self.pins.items()]

    @property
    def options(self) -> list[str]:
        """The command-line options that ask for it again."""
        words = [word for text in (*self.requirements, *self.sources) for word in ("--with", text)]
        flags = {"--newest": self.newest, "--pre": self.pre, "--force": self.force}
        return words + [flag for flag, given in flags.items() if given]

    def __str__(self) -> str:
        parts = [*self.requirements, *self.sources, *["the newest releases"] * self.newest]
        return ", ".join(parts)


def _source(text: str) -> str | None:
    """None for a name. As for pip, a folder needs a slash or a dot in front to differ from one."""
    if URL.match(text):
        return text
    path = user_path(text)
    if text.endswith((".whl", ".tar.gz")) and path.is_file():
        return str(path.resolve())
    try:
        return text if Requirement(text).url else None
    except InvalidRequirement:
        if text and any((path / name).is_file() for name in ("pyproject.toml", "setup.py")):
            return str(path.resolve())
    raise InputError(
        f"--with {text}: write a release as in transformers==5.20.0, a URL as in "
        "git+https://host/repository@branch, or the path of a wheel or of a folder with a "
        "pyproject.toml"
    )


def _release(needed: Requirement, releases: Releases, *, pre: bool) -> str:
    clauses = list(needed.specifier)
    if len(clauses) == 1 and clauses[0].operator == "==" and "*" not in clauses[0].version:
        return clauses[0].version
    if Path(needed.name, "pyproject.toml").is_file() and not clauses:
        raise InputError(
            f"--with {needed.name} could be the folder or the newest release: write "
            f"./{needed.name} or '{needed.name}>0'"
        )
    suitable = list(needed.specifier.filter(releases(needed.name), prereleases=pre or None))
    if not suitable:
        raise InputError(f"--with {needed}: pip finds no such release")
    return str(max(suitable))
