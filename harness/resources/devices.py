"""Which device a run uses, and how much room it has."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..errors import InputError, OutOfRoom, first_line

CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Device:
    name: str
    gpu: str | None = None
    warning: str | None = None


def choose_device(requested: str) -> Device:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", requested):
        raise InputError(f"--device={requested}: choose auto, cpu, cuda or cuda:N")
    if requested == "cpu":
        return Device("cpu")
    import torch

    name = "cuda" if requested == "auto" else requested
    try:
        # is_available() is also true of a GPU that this build of torch has no kernels for.
        torch.ones(1, device=name).add(1).item()
    except (AssertionError, RuntimeError) as error:
        problem = f"torch {torch.__version__} can't use it ({first_line(error)})"
        if requested != "auto":
            raise InputError(f"--device={requested}: {problem}") from error
        if not _has_nvidia_gpu():
            return Device("cpu")
        remedy = "Install a CUDA build of torch that suits the GPU and its driver."
        return Device("cpu", warning=f"There is an NVIDIA GPU, but {problem}. {remedy}")
    return Device(name, gpu=torch.cuda.get_device_name(name))


def _has_nvidia_gpu() -> bool:
    if tool := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.TimeoutExpired):
            return b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True, timeout=20).stdout
    return False


def disable_tf32() -> None:
    import torch

    torch.set_float32_matmul_precision("highest")


def tf32_enabled() -> bool:
    import torch

    return torch.get_float32_matmul_precision() != "highest"


def share_threads(workers: int) -> None:
    """Each worker would otherwise start a thread for every core."""
    import torch

    torch.set_num_threads(max(1, min(torch.get_num_threads(), usable_cores() // workers)))


def usable_cores() -> int:
    """The physical cores that this process may run on, within the container's quota."""
    limits = [psutil.cpu_count(logical=False) or psutil.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup 2, 1
        with suppress(OSError, ValueError):  # no such cgroup, or a quota of "max"
            quota, period = map(int, " ".join(map(_cgroup, names)).split())
            limits += [max(1, quota // period)] if quota > 0 else []
    return min(limits)


def free_host_memory() -> int:
    """In bytes, within the container's limit if there is one."""
    free = int(psutil.virtual_memory().available)
    for limit, stat, key in (
        ("memory.max", "memory.stat", "anon"),
        ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
    ):
        with suppress(OSError, ValueError, KeyError):  # no such cgroup, or a limit of "max"
            usage = dict(line.split() for line in _cgroup(stat).splitlines())
            free = min(free, int(_cgroup(limit)) - int(usage[key]))
    return free


def _cgroup(name: str) -> str:
    return (CGROUP / name).read_text()


def free_gpu_memory(device: Device) -> int:
    import torch

    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device.name)[0]


def require_memory(name: str, needed: float, device: Device) -> None:
    """Weights are read into the host's memory even when they are bound for a GPU."""
    free = {"host": free_host_memory()}
    if device.gpu:
        free["GPU"] = free_gpu_memory(device)
    for place, room in free.items():
        if room < needed:
            raise OutOfRoom(
                f"{name} needs about {needed / 1e9:.1f} GB of {place} memory and "
                f"{room / 1e9:.1f} GB is free; free some, or use fewer workers (-n 0)."
            )
