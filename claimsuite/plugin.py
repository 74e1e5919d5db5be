"""A suite's conftest.py loads this, with `pytest_plugins = ["claimsuite.plugin"]`."""

pytest_plugins = ["harness.plugin"]
