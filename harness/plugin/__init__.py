"""The pytest side. The root conftest.py loads it, and it wakes only for runs that reach claims/."""

import os
import re

import pytest

from ..errors import InputError
from ..progress import Progress
from ..resources.devices import Device, choose_device
from ..resources.pool import ResourcePool
from ..resources.worker_count import worker_count
from ..suite import Suite
from ..verdicts.baseline import Baseline
from ..versions import check_transformer_lens
from . import hookspecs
from .collection import Collection
from .controller import Controller
from .options import Settings, pytest_addoption
from .paths import only_lists, reaches_claims
from .provisioning import Provisioning, pytest_xdist_auto_num_workers
from .robustness import Robustness
from .worker import Worker

__all__ = ["pytest_addoption", "pytest_xdist_auto_num_workers"]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "claim(id): the finding in expected/ that a test measures")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Runs before xdist starts its workers, so that bad input is refused once, and at once."""
    if reaches_claims(session.config):
        try:
            _start(session.config)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None


def _start(config: pytest.Config) -> None:
    suite = Suite.load(config.rootpath, config.hook.pytest_claim_inputs())
    config.pluginmanager.register(Collection(config, suite))
    if only_lists(config):
        return

    check_transformer_lens()
    provisioning = Provisioning(config, suite)
    config.pluginmanager.register(provisioning)
    settings = Settings.parse(config, provisioning.sources)
    baseline = Baseline.read(settings.baseline)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Controller(config, suite, settings, baseline))
    config.pluginmanager.register(Worker(suite, settings, provisioning.pool, baseline))
    if settings.robustness:
        config.pluginmanager.register(Robustness(suite.variations))
