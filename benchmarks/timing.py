"""Wall time and peak memory."""

import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import psutil
import torch

from harness import SUITE_ROOT

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    seconds: float
    memory: int


def time_call(call: Callable[[], T], device: str) -> tuple[T, Timing]:
    """The memory is the whole process's, or the GPU's if the work runs there."""
    if device == "cpu":
        process = psutil.Process()
        return _watch(call, lambda: process.memory_info().rss, every=0.01)
    torch.cuda.reset_peak_memory_stats(device)
    return _watch(call, lambda: torch.cuda.max_memory_allocated(device), every=0.1)


def time_command(command: list[str]) -> Timing:
    """The memory is that of its largest process. A command that fails is no benchmark."""

    def largest() -> int:
        with suppress(psutil.Error):
            children = psutil.Process().children(recursive=True)
            return max((child.memory_info().rss for child in children), default=0)
        return 0

    def run() -> None:
        done = subprocess.run(command, cwd=SUITE_ROOT, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)

    return _watch(run, largest, every=0.5)[1]


def _watch(call: Callable[[], T], memory: Callable[[], int], every: float) -> tuple[T, Timing]:
    samples, done = [], threading.Event()

    def sample() -> None:
        while not done.wait(every):
            samples.append(memory())

    threading.Thread(target=sample, daemon=True).start()
    start = time.perf_counter()
    try:
        result = call()
    finally:
        done.set()
    return result, Timing(time.perf_counter() - start, max([memory(), *samples]))
