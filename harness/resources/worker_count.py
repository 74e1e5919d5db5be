"""How many workers `-n auto` starts. Each loads its own model, so more is not always faster."""

from . import devices
from .devices import Device

# In bytes: GPT-2 Small, processed, with six SAEs and a batch; on a GPU, with CUDA's context too.
HOST_MEMORY, GPU_MEMORY = 4e9, 4e9
# What the one worker with the larger models needs on top of that: GPT-2 XL.
HEAVY_HOST_MEMORY, HEAVY_GPU_MEMORY = 10e9, 5e9
MOST_ON_CPU = 8  # there are about this many costly experiments to share out
MOST_ON_GPU = 4  # they all take turns on one device


def worker_count(device: Device, *, heavy: bool, narrowed: bool) -> int:
    """Zero runs in this process, which spares a lone worker's start-up."""
    if narrowed:
        return 0
    limits = [
        devices.usable_cores(),
        MOST_ON_GPU if device.gpu else MOST_ON_CPU,
        (devices.free_host_memory() - heavy * HEAVY_HOST_MEMORY) // HOST_MEMORY,
    ]
    if device.gpu:
        limits.append((devices.free_gpu_memory(device) - heavy * HEAVY_GPU_MEMORY) // GPU_MEMORY)
    count = int(min(limits))
    return count if count > 1 else 0
