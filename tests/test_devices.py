"""The GPU policy, on simulated devices."""

import argparse
from types import SimpleNamespace

import pytest
import torch

from harness.errors import InputError, Unavailable
from harness.plugin.options import Settings
from harness.resources import devices
from harness.resources.devices import Device
from harness.resources.sources import Sources

CPU, GPU = Device("cpu"), Device("cuda", gpu="Simulated")
LIGHT = {"gpt2", "sae"}
ALL = {*LIGHT, "gpt2-medium", "gpt2-large", "gpt2-xl", "corpus"}


@pytest.fixture
def unusable_gpu(monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("CUDA error: no kernel image is available\nMore advice.")

    monkeypatch.setattr(torch, "ones", fail)


@pytest.mark.parametrize(("listing", "warns"), [("GPU 0: NVIDIA T4", True), ("No devices", False)])
def test_an_unusable_gpu_is_warned_of(unusable_gpu, monkeypatch, tmp_path, listing, warns):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    device = devices.choose_device("auto")
    assert (device.name, "no kernel image" in (device.warning or "")) == ("cpu", warns)


def test_asking_for_an_unusable_gpu_is_an_error(unusable_gpu):
    with pytest.raises(InputError, match=r"^--device=cuda: .*no kernel image is available\)$"):
        devices.choose_device("cuda")


def test_auto_takes_a_usable_gpu(monkeypatch):
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda name: "Simulated")
    assert devices.choose_device("auto") == GPU


def test_tf32_is_turned_off():
    torch.set_float32_matmul_precision("high")
    assert devices.tf32_enabled()
    devices.disable_tf32()
    assert not devices.tf32_enabled()
    assert not torch.backends.cuda.matmul.allow_tf32


def test_gpu_memory_is_checked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda name: (2e8, 8e9))
    devices.require_memory("big", 1e8, GPU)
    with pytest.raises(Unavailable, match=r"0\.3 GB of GPU memory and 0\.2 GB is free"):
        devices.require_memory("big", 3e8, GPU)


@pytest.fixture
def settings(suite, tmp_path):
    def parse(device, **given):
        defaults = dict.fromkeys(["corpus", "heavy", "require_all", "report_dir"])
        defaults |= dict.fromkeys(
            ["sae_dir", "sae_release", "baseline", "update_baseline", "robustness"]
        )
        option = argparse.Namespace(device="auto", engine="batched", model=[], **defaults)
        vars(option).update(given)
        config = SimpleNamespace(option=option, rootpath=tmp_path)
        return Settings.parse(config, Sources.parse(option, suite.resources, device))

    return parse


@pytest.mark.parametrize(
    ("device", "options", "requested"),
    [
        (CPU, {}, LIGHT),
        (CPU, {"heavy": True}, ALL),
        (CPU, {"model": ["gpt2-xl=some/model"]}, {*LIGHT, "gpt2-xl"}),
        (CPU, {"model": ["gpt2-xl=some/model"], "heavy": False}, LIGHT),
        (GPU, {}, ALL),
        (GPU, {"heavy": False}, LIGHT),
    ],
)
def test_what_is_asked_for(settings, device, options, requested):
    assert settings(device, **options).sources.requested == requested


@pytest.mark.parametrize(
    ("device", "require_all", "if_refused", "if_not_asked_for"),
    [
        (CPU, None, False, False),
        (GPU, None, True, False),
        (CPU, True, True, True),
        (GPU, False, False, False),
    ],
)
def test_what_must_run(settings, device, require_all, if_refused, if_not_asked_for):
    parsed = settings(device, require_all=require_all)
    assert parsed.must_run(requested=True) == if_refused
    assert parsed.must_run(requested=False) == if_not_asked_for
