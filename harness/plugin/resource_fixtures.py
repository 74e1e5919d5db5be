"""A fixture for each model that a suite declares, and for its SAEs and its corpus."""

from types import ModuleType

import pytest

from ..errors import InputError
from ..measuring.claim import Claim
from ..measuring.handles import ResourceHandle, Saes
from ..resources.spec import RESERVED_NAMES, SAE, Resources, fixture_name


def resource_fixtures(resources: Resources) -> ModuleType:
    for name in resources.models:
        if name in RESERVED_NAMES or not fixture_name(name).isidentifier():
            raise InputError(
                f"models.{name}: this can't be a fixture's name; write it as in my-gpt2"
            )
    plugin = ModuleType("resource_fixtures")
    for name in resources.names:
        setattr(plugin, fixture_name(name), _fixture(name))
    return plugin


def _fixture(name: str) -> object:
    def resource(claim: Claim) -> ResourceHandle | Saes:
        """Declared by the suite. A claim that uses it is marked as needing it."""
        return claim.saes() if name == SAE else claim.bench(name)

    return pytest.fixture(resource, name=fixture_name(name))
