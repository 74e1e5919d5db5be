"""The versions that the package allows, and a second environment that has other ones."""

import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from . import SUITE_ROOT
from .datafiles import read_text
from .errors import InputError


def allowed() -> dict[str, Requirement]:
    project = tomllib.loads(read_text(SUITE_ROOT / "pyproject.toml"))["project"]
    return {needed.name: needed for needed in map(Requirement, project["dependencies"])}


def check_transformer_lens() -> None:
    """pip lets a later install break a bound, and older releases fail in ways that say nothing."""
    needed = allowed()["transformer-lens"]
    found = metadata.version(needed.name)
    if not needed.specifier.contains(found, prereleases=True):
        raise InputError(f"TransformerLens {found} is not supported: pip install '{needed}'")


def build_environment(folder: Path, wanted: list[str]) -> Path:
    """Returns its Python. It has `wanted` or, if that is empty, the newest of all that is allowed.

    It is laid over this environment, which pip leaves alone, so only what differs is installed.
    """
    for text in wanted:
        try:
            Requirement(text)
        except InvalidRequirement as error:
            raise InputError(f"{text}: write a version as in transformers==5.20.0") from error
    venv.create(folder, with_pip=True)
    paths = sysconfig.get_paths("venv", vars={"base": str(folder), "platbase": str(folder)})
    below = "".join(f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (Path(paths["purelib"]) / "underlying.pth").write_text(below, encoding="utf-8")

    # Naming every dependency makes pip keep them consistent with each other.
    packages = [*wanted, *allowed()]
    if not wanted:
        packages = ["--upgrade", "--upgrade-strategy=eager", *map(str, allowed().values())]
    python = Path(paths["scripts"]) / Path(sys.executable).name
    if subprocess.run([python, "-m", "pip", "install", "--quiet", *packages]).returncode:
        raise InputError("pip could not install those versions")
    return python
