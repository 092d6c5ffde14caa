"""How much memory a sweep may plan on."""

import math
from typing import Any

import numpy as np
from rich.filesize import decimal

from jaxevo.errors import UsageError
from jaxevo.sweeps.manifest import Manifest
from jaxevo.sweeps.memory_limits import free_memory

_USABLE_SHARE = 0.8


def host_memory() -> int:
    return int(_USABLE_SHARE * free_memory())


def device_memory(device: Any) -> int:
    limit = (device.memory_stats() or {}).get("bytes_limit")
    return host_memory() if limit is None else int(_USABLE_SHARE * limit)


def check_results_fit(manifest: Manifest) -> None:
    needed = sum(
        math.prod(manifest.array_shape(name)) * np.dtype(variable.dtype).itemsize
        for name, variable in manifest.variables.items()
    )
    if needed > (free := host_memory()):
        traces = ", fewer traces or a larger stride" if manifest.traces else ""
        raise UsageError(
            f"The results of {manifest.size * manifest.runs:,} runs need {decimal(needed)} of "
            f"memory and {decimal(free)} is free. Use fewer runs or cells{traces}."
        )
