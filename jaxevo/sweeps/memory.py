"""How much memory a sweep may plan on."""

import math
from typing import Any

import numpy as np
from rich.filesize import decimal

from jaxevo.errors import UsageError
from jaxevo.sweeps.manifest import Manifest
from jaxevo.sweeps.memory_limits import free_memory

_USABLE_SHARE = 0.8
_LEAST_BYTES_A_RUN = 29
_QUICKLY_BUILT_CELLS = 2000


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
    _check_fit(manifest.size * manifest.runs, needed, bool(manifest.traces))


def check_large_grid_fits(cells: int, runs: int) -> None:
    """A first check by the least that a run needs, since building many cells takes minutes."""
    if cells > _QUICKLY_BUILT_CELLS:
        _check_fit(cells * runs, cells * runs * _LEAST_BYTES_A_RUN, has_traces=False)


def _check_fit(runs: int, needed: int, has_traces: bool) -> None:
    if needed > (free := host_memory()):
        traces = ", fewer traces or a larger stride" if has_traces else ""
        raise UsageError(
            f"The results of {runs:,} runs need {decimal(needed)} of "
            f"memory and {decimal(free)} is free. Use fewer runs or cells{traces}."
        )
