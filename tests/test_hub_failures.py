"""A hub that fails ends a fetch soon, in one line, and the next run carries on."""

import errno
import json
import time
from pathlib import Path

import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http

from harness.errors import Unavailable
from harness.inference.sites import Site
from harness.resources import hub_failures

from .loopback_hub import COMMIT
from .stand_in_saes import random_weights, write_sae
from .toy_sources import fetcher, toy_resources

NEWER = "1" * 40
# For each resource: how to use it, its last file, and what a refusal must name.
RESOURCES = {
    "model": (lambda run: run.model_folder("small"), "model.safetensors", "--model=small=FOLDER"),
    "sae": (lambda run: run.saes.at(1), "sae_weights.safetensors", "--sae-dir=FOLDER"),
    "corpus": (lambda run: list(run.corpus().documents(2)), "train-1.jsonl", "--corpus=FOLDER"),
}


@pytest.fixture
def stocked(near_hub, tiny_folder, tmp_path):
    site = Site(0, "resid_post")
    write_sae(tmp_path / "saes" / str(site), site, random_weights(64, 32))
    near_hub.add_folder("toy/saes", tmp_path / "saes")
    near_hub.add_folder("toy/small", tiny_folder)
    near_hub.repos["toy/text"] = {
        f"train-{n}.jsonl": json.dumps({"text": f"Text {n}."}).encode() for n in range(2)
    }
    return near_hub


@pytest.fixture
def sleeps(monkeypatch):
    """The client's pauses are noted and skipped, and its own timeouts are as good as endless."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10**9)
    return asked


def cut_off(handler):
    return handler.command == "GET" and handler.reply(200, b"x", **{"Content-Length": 9999})


def stall(handler):
    return handler.server.closing.wait()


FAULTS = {
    "cut off": (cut_off, "check the connection"),
    "stalled": (stall, "check the connection"),
    "stalled midway": (lambda h: cut_off(h) and stall(h), "check the connection"),
    "429": (lambda h: h.reply(429, **{"Retry-After": 86400}), "wait a few minutes"),
    "401": (lambda h: h.reply(401), "hf auth login"),
    "gated": (lambda h: h.reply(403, **{"X-Error-Code": "GatedRepo"}), "hf auth login"),
}


@pytest.mark.parametrize("resource", RESOURCES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_download_loses_nothing(stocked, sleeps, monkeypatch, resource, fault):
    (use, last_file, option), (fail, remedy) = RESOURCES[resource], FAULTS[fault]

    def at_the_last_file(handler):
        return handler.path.endswith(last_file) and fail(handler)

    def impatient_at_the_last_file(patience, request):
        short = request.url.path.endswith(last_file) and fault.startswith("stalled")
        impatient.setattr(hub_failures, "SILENCE_SECONDS", 0.1 if short else 20)
        before(patience, request)

    stocked.fault, before = at_the_last_file, hub_failures._Patience.before
    with monkeypatch.context() as impatient, pytest.raises(Unavailable) as refusal:  # noqa: PT012
        impatient.setattr(hub_failures._Patience, "before", impatient_at_the_last_file)
        use(fetcher())
    (message,) = str(refusal.value).splitlines()
    assert all(words in message for words in ("hub id toy/", remedy, option))
    assert sum(sleeps) < 30

    stocked.fault = lambda handler: False
    stocked.requests.clear()
    assert use(fetcher())
    assert {Path(path).name for path in stocked.requests if "/resolve/" in path} == {last_file}


def test_a_hub_that_stalls_at_the_first_question_is_given_up(stocked, sleeps, monkeypatch):
    monkeypatch.setattr(hub_failures, "SILENCE_SECONDS", 0.1)
    stocked.fault = stall
    for revision in ("main", COMMIT):
        with pytest.raises(Unavailable, match=r"Timeout|stalled"):
            fetcher(toy_resources(revision=revision)).model_folder("small")


@pytest.mark.parametrize("resource", RESOURCES)
def test_a_full_disk_is_named(stocked, monkeypatch, resource):
    def fill(url, file, **_):
        file.write(b"the start")
        raise OSError(errno.ENOSPC, "No space left on device")

    use, cache = RESOURCES[resource][0], stocked.env["HF_HUB_CACHE"]
    with monkeypatch.context() as full:
        full.setattr(file_download, "http_get", fill)
        with pytest.raises(Unavailable, match=f"No space left.*make room in {cache}"):
            use(fetcher())
    assert not list(Path(cache).rglob("*.incomplete"))
    assert use(fetcher())


def test_what_is_pinned_and_cached_needs_no_http_client(stocked, monkeypatch):
    def use_all():
        pins = {"sae_release": f"toy/saes@{COMMIT}", "corpus": f"toy/text@{COMMIT}"}
        run = fetcher(toy_resources(revision=COMMIT), **pins)
        return [bool(use(run)) for use, _, _ in RESOURCES.values()]

    use_all()
    monkeypatch.setattr(_http, "_GLOBAL_CLIENT", None)
    monkeypatch.setattr(_http, "_GLOBAL_CLIENT_FACTORY", lambda: pytest.fail("a client was made"))
    assert use_all() == [True] * 3


def test_a_failed_update_leaves_the_last_commit_for_offline_use(stocked, sleeps, monkeypatch):
    fetcher().saes.at(1)
    stocked.commit, stocked.fault = NEWER, lambda h: "safetensors" in h.path and h.reply(503)
    with pytest.raises(Unavailable):
        fetcher().saes.at(1)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetcher().saes.at(1)[1].resources["sae L1"].revision == COMMIT
    with pytest.raises(Unavailable, match="unset HF_HUB_OFFLINE"):
        fetcher().corpus()
