"""The software and hardware of a run."""

import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from ..resources.sources import Sources
from ..verdicts.record import Environment, Resource

PACKAGES = (
    "claimsuite",
    "huggingface-hub",
    "numpy",
    "pandas",
    "pyarrow",
    "pytest",
    "pytest-xdist",
    "safetensors",
    "sae-lens",
    "tokenizers",
    "torch",
    "transformer-lens",
    "transformers",
)


def describe_environment(
    root: Path, sources: Sources, resources: dict[str, Resource]
) -> Environment:
    changes = _git(root, "status", "--porcelain")
    engines = {resource.engine for resource in resources.values() if resource.engine}
    return Environment(
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        packages=_versions(),
        device=sources.device.name,
        gpu=sources.device.gpu,
        device_warning=sources.device.warning,
        dtype="float32",
        tf32=any(resource.tf32 for resource in resources.values()),
        engine=engines.pop() if len(engines) == 1 else sources.engine,
        sae_release=sources.sae.name,
        commit=_git(root, "rev-parse", "HEAD"),
        dirty=None if changes is None else bool(changes),
        resources=dict(sorted(resources.items())),
    )


def _versions() -> dict[str, str]:
    versions = {}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _git(root: Path, *arguments: str) -> str | None:
    # An installed suite may sit inside someone else's repository, whose commit is not ours.
    if not (root / ".git").exists():
        return None
    try:
        command = ["git", "-C", str(root), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
