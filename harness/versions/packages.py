"""The packages of an environment, and what they require of each other."""

import runpy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name


@dataclass(frozen=True)
class Package:
    """`requires` leaves out what only an extra or another platform needs."""

    name: str
    version: str
    requires: tuple[Requirement, ...]
    site: Path

    @classmethod
    def of(cls, found: metadata.Distribution) -> Self:
        requires = []
        for text in found.requires or ():
            with suppress(InvalidRequirement):  # an unrelated old package must not stop a trial
                requires.append(Requirement(text))
        applying = (r for r in requires if not r.marker or r.marker.evaluate({"extra": ""}))
        site = Path(str(found.locate_file("")))
        return cls(canonicalize_name(found.name), found.version, tuple(applying), site)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def unmet(self, versions: dict[str, str]) -> Iterator[str]:
        """Its requirements that rule out one of these versions, in words."""
        for needed in self.requires:
            version = versions.get(canonicalize_name(needed.name))
            if version and not needed.specifier.contains(version, prereleases=True):
                yield f"{self} requires {needed.name}{needed.specifier}"


Packages = dict[str, Package]


def packages_in(folders: Sequence[str | Path]) -> Packages:
    """The first folder that has a package wins, as it does on import."""
    found: Packages = {}
    for distribution in metadata.distributions(path=list(map(str, folders))):
        if "Name" in distribution.metadata:
            package = Package.of(distribution)
            found.setdefault(package.name, package)
    return dict(sorted(found.items()))


def versions_of(packages: Packages) -> dict[str, str]:
    return {name: package.version for name, package in packages.items()}


def needed_by(roots: Iterable[str], packages: Packages) -> Packages:
    """The roots and all that they bring, which are the only packages that pip listens to."""
    found: Packages = {}
    waiting = list(roots)
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name in packages and name not in found:
            found[name] = packages[name]
            waiting += [needed.name for needed in packages[name].requires]
    return dict(sorted(found.items()))


def torch_build(torch: Package) -> str:
    """Such as "CUDA 12.8". A version number need not say, and importing torch takes seconds."""
    facts = runpy.run_path(str(torch.site / "torch" / "version.py"))
    builds = {"CUDA": facts.get("cuda"), "ROCm": facts.get("hip")}
    return next((f"{kind} {version}" for kind, version in builds.items() if version), "CPU")
