"""Gives each process of a run its device and its pool of resources."""

import dataclasses
import os
import re
from collections.abc import Iterable
from typing import Any

import pytest

from ..errors import InputError
from ..progress import Progress
from ..resources.devices import Device, choose_device
from ..resources.pool import ResourcePool
from ..resources.sources import Sources
from ..resources.spec import CORPUS, SAE, Resources
from ..resources.weights import HubModel
from ..resources.worker_count import worker_count
from ..suite import Suite
from .collection import CLAIM_TEST, ClaimTest
from .paths import only_lists, reaches_claims


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    option = config.option
    if not reaches_claims(config):
        return worker_count(Device("cpu"), heavy=False, narrowed=False)
    if only_lists(config):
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


class Provisioning:
    def __init__(self, config: pytest.Config, suite: Suite) -> None:
        self._config, self._resources = config, suite.resources
        worker = getattr(config, "workerinput", None)
        device = (
            Device(**worker["claimsuite_device"]) if worker else choose_device(config.option.device)
        )
        self.sources = Sources.parse(config.option, suite.resources, device)
        workers = worker["workercount"] if worker else 1
        logit_floor = suite.expected.floors["logit"]
        self.pool = ResourcePool(suite.resources, self.sources, logit_floor, workers)
        config.add_cleanup(Progress.attach_to_terminal())

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["claimsuite_device"] = dataclasses.asdict(self.sources.device)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tests = [item.stash[CLAIM_TEST] for item in session.items if CLAIM_TEST in item.stash]
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if tests and reporter and not hasattr(self._config, "workerinput"):
            for line in opening(tests, self._resources, self.sources):
                reporter.write_line(line)


def opening(tests: Iterable[ClaimTest], resources: Resources, sources: Sources) -> list[str]:
    needs = [set(test.needs) for test in tests]
    used = {name for names in needs if names <= sources.requested for name in names}
    unasked = set().union(*needs) - sources.requested

    downloads = []
    for name, source in sources.models.items():
        if name in used and isinstance(source, HubModel) and not source.cached:
            entry = resources.models[name]
            known = entry.download_gb and source == entry.source
            size = f" ({entry.download_gb:g} GB)" if known else ""
            downloads.append(f"{source}{size}")
    if resources.sae and SAE in used and not sources.sae.folder:
        size = "" if sources.replicating else f" ({resources.sae.download_gb:g} GB each)"
        downloads.append(f"the uncached layers of {sources.sae.name} that the claims use{size}")
    if resources.corpus and CORPUS in used and not sources.corpus:
        downloads.append(f"the start of {resources.corpus.dataset} (streamed)")

    device = sources.device
    lines = [f"Device: {device.name}" + (f" ({device.gpu})" if device.gpu else "")]
    if device.warning:
        lines.append(f"WARNING: {device.warning}")
    lines.append(f"To download: {', '.join(dict.fromkeys(downloads)) or 'nothing'}")
    if unasked:
        names = ", ".join(name for name in resources.names if name in unasked)
        lines.append(f"Left out without --heavy: {names}")
    return lines
