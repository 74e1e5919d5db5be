"""A virtual environment laid over this one. pip installs only what differs, and only into it."""

import json
import os
import shutil
import site
import sys
import sysconfig
import venv
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name

from ..datafiles import read_text
from ..errors import InputError
from . import pip
from .packages import Packages, packages_in, versions_of
from .support import allowed, undeclared_needs
from .wishes import Wish

# Each release of these works with one release of torch, and transformers imports them if it can.
TIED_TO_TORCH = ("torchvision", "torchaudio")


@cache
def own_packages() -> Packages:
    return packages_in(sys.path)


@dataclass(frozen=True)
class Overlay:
    folder: Path

    @property
    def python(self) -> Path:
        return self._path("scripts") / ("python.exe" if os.name == "nt" else "python")

    @cached_property
    def installed(self) -> Packages:
        """What it has in place of the user's packages, or beside them."""
        return packages_in([self._path("purelib")])

    @property
    def packages(self) -> Packages:
        return own_packages() | self.installed

    def create(self) -> None:
        """It borrows this environment's pip, if there is one, and that pip's settings."""
        venv.create(
            self.folder, clear=True, symlinks=os.name != "nt", with_pip=not find_spec("pip")
        )
        below = [
            *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE),
            *site.getsitepackages(),
        ]
        lines = "".join(f"import site; site.addsitedir({path!a})\n" for path in below)
        (self._path("purelib") / "underlying.pth").write_text(lines, encoding="ascii")
        for settings in Path(sys.prefix).glob("pip.*"):
            shutil.copy(settings, self.folder)

    def install(self, wish: Wish) -> None:
        """torch stays as it is unless it is named, as another release may be another build."""
        forced = self._force([*wish.sources, *wish.requirements * wish.force])
        named = {*wish.pins, *forced}
        others = {name: str(needed) for name, needed in allowed().items()}
        own = own_packages()
        if "torch" in named:
            others |= {name: name for name in TIED_TO_TORCH if name in own}
        elif "torch" in own:
            others["torch"] = f"torch=={own['torch'].version}"

        needs = [] if wish.force else wish.requirements
        needs += [
            str(needed)
            for package in forced.values()
            for needed in package.requires
            if canonicalize_name(needed.name) not in named
        ]
        # Naming a package makes pip honour its requirements, which is what forcing must avoid.
        needs += [
            text
            for name, text in others.items()
            if name not in named and (name == "torch" or not forced)
        ]
        upgrade = ["--upgrade", "--upgrade-strategy=eager", *["--pre"] * wish.pre] * wish.newest
        if needs:
            pip.install(self.python, [*upgrade, *needs])
        found = own | packages_in([self._path("purelib")])
        if lacking := list(undeclared_needs(versions_of(found))):
            pip.install(self.python, lacking)

        for name, package in forced.items():
            if self.installed.get(name) != package:
                raise pip.NotInstallable(f"what {package} requires needs another release of it")
        for name in named:
            if name not in self.installed and not _has(own, name, wish.pins[name]):
                raise InputError(
                    f"pip put {name} elsewhere; unset its `target` or `prefix` setting"
                )

    def refuse_if_hidden(self) -> None:
        """Or the trial would run on the user's own copy, and find no difference."""
        for folder in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            for name in self.installed:
                module = Path(folder, name.replace("-", "_"))
                if (module / "__init__.py").exists() or module.with_suffix(".py").exists():
                    raise InputError(f"{module} is on PYTHONPATH, and would hide the {name} to try")

    def _force(self, requirements: list[str]) -> Packages:
        """Left to itself, pip skips a source that has the installed version number."""
        if not requirements:
            return {}
        report = self.folder / "forced.json"
        options = ["--no-deps", "--ignore-installed", f"--report={report}"]
        pip.install(self.python, [*options, *requirements])
        entries = json.loads(read_text(report))["install"]
        names = {canonicalize_name(entry["metadata"]["name"]) for entry in entries}
        found = packages_in([self._path("purelib")])
        if not names <= found.keys():
            raise InputError("pip installed elsewhere; unset its `target` or `prefix` setting")
        return {name: found[name] for name in names}

    def _path(self, kind: str) -> Path:
        roots = {"base": str(self.folder), "platbase": str(self.folder)}
        return Path(sysconfig.get_path(kind, "venv", vars=roots))


def _has(packages: Packages, name: str, version: str) -> bool:
    return name in packages and Specifier(f"=={version}").contains(packages[name].version, True)
