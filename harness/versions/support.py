"""What is known about each release of the libraries. No other code looks at a version number."""

import tomllib
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from .. import SUITE_ROOT
from ..datafiles import read_text
from ..errors import InputError

# The oldest tested releases are the bounds in pyproject.toml. docs/versions.md has the evidence.
NEWEST_TESTED = {
    "transformer-lens": "4.5",
    "transformers": "5.23",
    "sae-lens": "6.57",
    "torch": "2.14",
}
# A checkout of TransformerLens calls itself 0.0.0, and is taken for a new release.
HOOKED_TRANSFORMER = SpecifierSet(">=0.1,<4", prereleases=True)


@dataclass(frozen=True)
class Broken:
    """Releases on which a run fails in a way that would tell the user nothing."""

    package: str
    releases: str
    why: str


BROKEN = [Broken("transformer-lens", ">=0.1,<2", "it is older than claimsuite's adapter")]


def allowed() -> dict[str, Requirement]:
    """claimsuite's own requirements, by package."""
    project = tomllib.loads(read_text(SUITE_ROOT / "pyproject.toml"))["project"]
    requirements = map(Requirement, project["dependencies"])
    return {canonicalize_name(needed.name): needed for needed in requirements}


def uses_hooked_transformer() -> bool:
    """Whether models are loaded as the HookedTransformer of TransformerLens 2 and 3."""
    return metadata.version("transformer-lens") in HOOKED_TRANSFORMER


def describe(*packages: str) -> str:
    return " and ".join(f"{name} {metadata.version(name)}" for name in packages)


def check_versions() -> dict[str, str]:
    """Refuses a release that is known not to work, and returns notices by their titles.

    pip lets a later install break a bound, so the declared bounds alone would not do.
    """
    found, bounds = _installed_libraries(), allowed()
    for broken in BROKEN:
        version = found.get(broken.package)
        if version and SpecifierSet(broken.releases, prereleases=True).contains(version):
            raise InputError(
                f"{broken.package} {version} does not work with claimsuite, as {broken.why}: "
                f"pip install '{bounds[broken.package]}'"
            )

    notices = {}
    for name, version in found.items():
        newest, bound = NEWEST_TESTED[name], bounds[name].specifier
        too_new = version.release[:2] > Version(newest).release
        if too_new or not bound.contains(version, prereleases=True):
            notices[f"{name} {version} is untested"] = (
                f"claimsuite is tested on {name}{bound}, up to {newest}. The self-checks and the "
                "baseline judge this release."
            )
    if "transformer-lens" in found and uses_hooked_transformer():
        notices[f"{describe('transformer-lens')} runs on the reference engine"] = (
            "models are loaded as HookedTransformer, one prompt at a time, which is slower."
        )
    return notices


def _installed_libraries() -> dict[str, Version]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in NEWEST_TESTED}
    return {name: Version(own.version) for name, own in found.items() if own}
