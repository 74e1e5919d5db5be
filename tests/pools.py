"""A resource pool on a model's folder, in this process."""

import argparse

from harness.resources.devices import Device
from harness.resources.pool import ResourcePool
from harness.resources.sources import Sources, add_options
from harness.resources.spec import Resources


def pool_on(folder, device="cpu", **conventions):
    """Its one model is called "tiny"."""
    resources = Resources.model_validate({"models": {"tiny": {"repo": str(folder), **conventions}}})
    parser = argparse.ArgumentParser()
    add_options(parser.add_argument)
    options = parser.parse_args(["--heavy"])
    return ResourcePool(resources, Sources.parse(options, resources, Device(device)), 5e-4, 1)
