"""How many workers `-n auto` starts, on simulated machines."""

import pytest
import torch

from harness.resources import devices
from harness.resources.devices import Device
from harness.resources.worker_count import worker_count

CPU, GPU = Device("cpu"), Device("cuda", gpu="Simulated")


@pytest.mark.parametrize(
    ("device", "cores", "host_gb", "gpu_gb", "heavy", "workers"),
    [
        (CPU, 2, 16, 0, False, 2),
        (CPU, 1, 16, 0, False, 0),
        (CPU, 64, 500, 0, False, 8),
        (CPU, 64, 13, 0, False, 3),
        (CPU, 64, 19, 0, True, 2),
        (CPU, 64, 1, 0, True, 0),
        (GPU, 64, 500, 80, True, 4),
        (GPU, 64, 500, 15, True, 2),
        (GPU, 64, 500, 15, False, 3),
        (GPU, 64, 500, 6, False, 0),
        (GPU, 2, 12, 15, True, 0),
    ],
)
def test_the_count(monkeypatch, device, cores, host_gb, gpu_gb, heavy, workers):
    monkeypatch.setattr(devices, "usable_cores", lambda: cores)
    monkeypatch.setattr(devices, "free_host_memory", lambda: host_gb * 1e9)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda name: (gpu_gb * 1e9, 80e9))
    assert worker_count(device, heavy=heavy, narrowed=False) == workers


@pytest.mark.parametrize(
    ("files", "cores", "memory"),
    [
        ({"cpu.max": "250000 100000", "memory.max": "3000", "memory.stat": "anon 1000"}, 2, 2000),
        (
            {
                "cpu/cpu.cfs_quota_us": "50000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "3000",
                "memory/memory.stat": "cache 5\ntotal_rss 500",
            },
            1,
            2500,
        ),
        ({"cpu.max": "max 100000", "memory.max": "max", "memory.stat": "anon 1"}, 6, None),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 6, None),
    ],
)
def test_container_limits(monkeypatch, tmp_path, files, cores, memory):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(devices, "CGROUP", tmp_path)
    monkeypatch.setattr(devices.psutil, "cpu_count", lambda logical=True: 8)
    monkeypatch.setattr(devices.os, "sched_getaffinity", lambda pid: range(6), raising=False)
    assert devices.usable_cores() == cores
    assert devices.free_host_memory() == memory if memory else devices.free_host_memory() > 3000


def test_threads_are_split_between_workers(monkeypatch):
    chosen = []
    monkeypatch.setattr(devices, "usable_cores", lambda: 8)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    for workers in (1, 3, 16):
        devices.share_threads(workers)
    assert chosen == [8, 2, 1]


def test_one_claim_needs_no_worker_and_an_explicit_count_wins(toy):
    toy.add_claim("good", "claim.check(x=1.5)")
    assert "created:" not in toy.run("-n", "auto", "-k", "t.topic.good").output
    assert "3/3 workers" in toy.run("-n", "3", "-k", "t.topic.good").output
    chosen = {"PYTEST_XDIST_AUTO_NUM_WORKERS": "3"}
    assert "3/3 workers" in toy.run("-n", "auto", "-k", "t.topic.good", env=chosen).output
