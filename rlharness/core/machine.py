"""The hardware that the bits of a run, and its builds, depend on."""

import platform
from typing import Any

import torch


def hardware(device: torch.device) -> dict[str, Any]:
    capabilities = torch.cpu.get_capabilities()
    return {
        "architecture": platform.machine(),
        "cpu": capabilities.get("cpu_name"),
        "cpu_features": " ".join(sorted(name for name, value in capabilities.items() if value is True)),
        "instruction_set": torch.backends.cpu.get_cpu_capability(),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
    }
