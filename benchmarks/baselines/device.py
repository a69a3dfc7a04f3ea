"""The device that PyTorch uses, and what to report of it."""

import resource
from typing import Any

import torch

from benchmarks.runner import GIB, peak_resident_bytes

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
if ON_GPU:
    # The host does no timed arithmetic, and idle threads would spin while other cases compile.
    torch.set_num_threads(1)


def wait() -> None:
    if ON_GPU:
        torch.cuda.synchronize()


def facts(note: str, feature_bytes: int = 0) -> dict[str, Any]:
    """Peak memory is the GPU's beyond the stored features, or on a CPU the whole process's."""
    if ON_GPU:
        device, peak = (
            torch.cuda.get_device_name(),
            torch.cuda.max_memory_allocated() - feature_bytes,
        )
    else:
        device, peak = "cpu", peak_resident_bytes(resource.getrusage(resource.RUSAGE_SELF))
    return {"device": device, "peak_gib": peak / GIB, "note": note}
