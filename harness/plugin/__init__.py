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
from .paths import reaches_claims
from .robustness import Robustness
from .worker import Worker

__all__ = ["pytest_addoption"]

LISTING_OPTIONS = ("collectonly", "showfixtures", "show_fixtures_per_test")


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "claim(id): the finding in expected/ that a test measures")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    option = config.option
    if not reaches_claims(config):
        return worker_count(Device("cpu"), heavy=False, narrowed=False)
    if _only_lists(config):
        return 0
    try:
        device = choose_device(option.device)
    except InputError:
        return 0  # it is refused in words once pytest has started
    heavy = bool(device.gpu) if option.heavy is None else option.heavy
    # A claim's id, a topic's id or one file: their claims share their experiments.
    by_id = re.fullmatch(r"\w+\.[\w.-]+", option.keyword)
    one_file = len(config.args) == 1 and ".py" in config.args[0]
    return worker_count(device, heavy=heavy, narrowed=bool(by_id or one_file))


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Runs before xdist starts its workers, so that bad input is refused once, and at once."""
    if reaches_claims(session.config):
        try:
            _start(session.config)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None


def _only_lists(config: pytest.Config) -> bool:
    return any(config.getoption(option) for option in LISTING_OPTIONS)


def _start(config: pytest.Config) -> None:
    suite = Suite.load(config.rootpath, config.hook.pytest_claim_inputs())
    config.pluginmanager.register(Collection(config, suite))
    if _only_lists(config):
        return

    check_transformer_lens()
    worker = getattr(config, "workerinput", None)
    device = (
        Device(**worker["claimsuite_device"]) if worker else choose_device(config.option.device)
    )
    settings = Settings.parse(config, suite.resources, device)
    baseline = Baseline.read(settings.baseline)
    if not worker:
        config.pluginmanager.register(Controller(config, suite, settings, baseline))
    pool = ResourcePool(
        suite.resources,
        settings.sources,
        suite.expected.floors["logit"],
        worker["workercount"] if worker else 1,
    )
    config.pluginmanager.register(Worker(suite, settings, pool, baseline))
    if settings.robustness:
        config.pluginmanager.register(Robustness(suite.variations))
    config.add_cleanup(Progress.attach_to_terminal())
