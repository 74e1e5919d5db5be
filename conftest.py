"""Loads the plugin for this suite alone, so that installing the package changes no other pytest."""

from claims.experiments.inputs import Inputs

pytest_plugins = ["claimsuite.plugin"]


def pytest_claim_inputs() -> type[Inputs]:
    return Inputs
