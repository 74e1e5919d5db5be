"""Gives each process of a run its device and its pool of resources."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pytest

from ..datafiles import load
from ..errors import InputError, OutOfRoom
from ..progress import Progress
from ..resources.devices import Device, choose_device
from ..resources.hub import Resolver
from ..resources.sources import Sources
from ..resources.spec import Resources
from ..resources.threads import let_threads_sleep
from ..resources.uncentred import SaeAwarePool
from ..resources.worker_count import Appetite, places, worker_count
from ..suite import Suite, settings_file
from .collection import CLAIM_TEST
from .commits import Commits, asking_controller
from .opening import opening
from .paths import only_lists, reaches_claims

# On import, since the libraries read these once, and a suite's conftest.py may import them next.
let_threads_sleep()
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # they would litter a failure's output

SOURCES = pytest.StashKey[Sources]()
TEST_MEMORY = 4e9  # in bytes, for a worker that runs tests other than claims


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    if not reaches_claims(config):
        return worker_count(Device("cpu"), Appetite(TEST_MEMORY))
    # A claim's id, a topic's id or one file: their claims share their experiments.
    by_id = re.fullmatch(r"\w+\.[\w.-]+", config.option.keyword)
    one_file = len(config.args) == 1 and ".py" in config.args[0]
    if only_lists(config) or by_id or one_file:
        return 0
    try:
        resources = load(Resources, settings_file(config.rootpath), {"root": config.rootpath})
        sources = _own_sources(config, resources)
    except (InputError, OutOfRoom):
        return 0  # it is refused in words once pytest has started
    return worker_count(sources.device, Appetite.of(resources, sources))


def _own_sources(config: pytest.Config, resources: Resources) -> Sources:
    """On the device that this process chooses for itself, once."""
    if SOURCES not in config.stash:
        device = choose_device(config.option.device)
        config.stash[SOURCES] = Sources.parse(config.option, resources, device)
    return config.stash[SOURCES]


class Provisioning:
    def __init__(self, config: pytest.Config, suite: Suite) -> None:
        self._config, self._resources = config, suite.resources
        self._commits = Commits()
        self._started: Counter[str] = Counter()
        resolve: Resolver = self._commits
        if seat := getattr(config, "workerinput", {}).get("claimsuite_seat"):
            device = Device(**seat["device"]) if seat["device"] else self._device_of(seat["number"])
            sources = Sources.parse(config.option, suite.resources, device)
            resolve = asking_controller(seat["commits"])
        else:
            sources = _own_sources(config, suite.resources)
        self.sources = dataclasses.replace(sources, resolve=resolve)
        workers, logit_floor = seat["workers"] if seat else 1, suite.expected.floors["logit"]
        self.pool = SaeAwarePool(suite.resources, self.sources, logit_floor, workers)
        config.add_cleanup(Progress.attach_to_terminal())

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        if not all(map(_machine, specs)) and not self._places:
            raise pytest.UsageError(
                f"The GPU ({self.sources.device.gpu}) is in exclusive-process mode, so workers "
                "can't share it with pytest's own process. Pass -n 0, or --device=cpu."
            )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """A worker on another machine is given no device, and chooses one there."""
        machine = _machine(node.gateway.spec)
        number = self._started[machine]
        self._started[machine] += 1
        node.workerinput["claimsuite_seat"] = {
            "number": number,
            "workers": sum(_machine(spec) == machine for spec in node.nodemanager.specs),
            "device": None if machine else dataclasses.asdict(self._device_of(number)),
            "commits": self._commits.channel_to(node.gateway),
        }

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tests = [item.stash[CLAIM_TEST] for item in session.items if CLAIM_TEST in item.stash]
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if tests and reporter and not hasattr(self._config, "workerinput"):
            for line in opening(tests, self._resources, self.sources):
                reporter.write_line(line)

    def _device_of(self, worker: int) -> Device:
        if not self._places:  # a worker on another machine keeps the exclusive GPU that it took
            return _own_sources(self._config, self._resources).device
        return self._places[worker % len(self._places)]

    @cached_property
    def _places(self) -> list[Device]:
        sources = _own_sources(self._config, self._resources)
        return places(sources.device, Appetite.of(self._resources, sources))


def _machine(spec: Any) -> str:
    """The host in one of xdist's --tx specifications, which is empty for this machine."""
    host = spec.ssh or spec.vagrant_ssh or (spec.socket or "").rpartition(":")[0]
    return str(host or spec.via or "")
