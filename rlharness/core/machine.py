"""The hardware that a run has."""

import platform
from pathlib import Path
from typing import Any

import torch

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def hardware(device: torch.device) -> dict[str, Any]:
    """What the bits of a run, and its builds, depend on."""
    capabilities = torch.cpu.get_capabilities()
    return {
        "architecture": platform.machine(),
        "cpu": capabilities.get("cpu_name"),
        "cpu_features": " ".join(sorted(name for name, value in capabilities.items() if value is True)),
        "instruction_set": torch.backends.cpu.get_cpu_capability(),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
    }


def free_memory(device: torch.device) -> int:
    """In bytes. psutil does not know of a container's limit."""
    import psutil

    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    texts = [file.read_text().strip() for file in map(Path, CONTAINER_LIMITS) if file.is_file()]
    limits = [int(text) - psutil.Process().memory_info().rss for text in texts if text.isdigit()]
    return min([psutil.virtual_memory().available, *limits])


def reuse_freed_memory() -> None:
    """Or else glibc hands a step's larger tensors back to the system, and each step faults them in again.

    It keeps blocks up to the size of the largest that it has freed, with a limit of 32 MB (see `mallopt`).
    """
    torch.empty(2**25 - 2**16, dtype=torch.uint8)
