"""A pytest plugin for the tests that fetch in their own process."""

import pytest


@pytest.fixture
def near_hub(hub, monkeypatch):
    """The loopback hub, with this very process pointed at it and at an empty cache."""
    from huggingface_hub import constants

    endpoint = hub.env["HF_ENDPOINT"]
    settings = {
        "ENDPOINT": endpoint,
        "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": hub.env["HF_HUB_CACHE"],
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return hub
