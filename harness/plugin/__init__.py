"""The pytest side. The root conftest.py loads it, and it wakes only for runs that reach claims/."""

import os

import psutil
import pytest

from ..errors import InputError
from ..inference.devices import Device, choose_device, free_host_memory
from ..progress import Progress
from . import hookspecs
from .collection import Collection
from .controller import Controller
from .lab import Lab
from .options import Settings, pytest_addoption
from .suite import Suite, reaches_claims
from .worker import Worker

__all__ = ["pytest_addoption"]

LISTING_OPTIONS = ("collectonly", "showfixtures", "show_fixtures_per_test")
WORKER_MEMORY = 4e9  # GPT-2 Small, processed, and six SAEs
MOST_WORKERS = 4  # each loads its own model, and there are only a few experiments to share out


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "claim(id): the finding in expected/ that a test measures")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers() -> int | None:
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    room = int(free_host_memory() / WORKER_MEMORY)
    return max(1, min(psutil.cpu_count() or 1, room, MOST_WORKERS))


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
    if any(config.getoption(option) for option in LISTING_OPTIONS):
        return

    if worker := getattr(config, "workerinput", None):
        settings = Settings.parse(config, suite.resources, Device(**worker["claimsuite_device"]))
    else:
        device = choose_device(config.getoption("device"))
        settings = Settings.parse(config, suite.resources, device)
        config.pluginmanager.register(Controller(config, suite, settings))
    lab = Lab(suite.resources, settings, workers=worker["workercount"] if worker else 1)
    config.pluginmanager.register(Worker(suite, settings, lab))
    config.add_cleanup(Progress.attach_to_terminal())
