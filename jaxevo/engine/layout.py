"""How many runs share a tile, on which axis they lie, and how XLA compiles them.

XLA rounds differently at different batch sizes, so all of this follows from the backend,
one run's shapes and its index, never from the number of runs.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

from jaxevo.engine.jaxprs import JAXPRS
from jaxevo.engine.lanes import ELEMENTWISE, map_last

# Sizes count the numbers in the largest array of an epoch.
_CPU_TILE = 2**14
_CPU_RUNS_LAST_UP_TO = 1800
_CPU_WIDTHS = (32, 128)
_BUFFER_DISCOUNT = 8
_GPU_TILE = 2**25
_GPU_WIDEST = 2**18
_GPU_STATE = 2**29
_NARROWING = 8

# LAPACK takes the runs one by one, so its matrices belong with the runs first.
_WEIGHTS = {"cholesky": 4}
_FUSED = ELEMENTWISE | {"broadcast_in_dim", "jit"}

_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {
        "xla_cpu_prefer_vector_width": 512,
        # The library's reductions are four times slower than XLA's own at these sizes.
        "xla_cpu_experimental_ynn_fusion_type": "",
        "xla_disable_hlo_passes": ",".join(
            [
                "cpu-parallel-task-assigner",  # each core already has a tile of its own
                "cse_barrier_expander",  # would drop `computed_once` before fusion
                "small-while-loop-hoisting",  # would compile the epoch with a slower emitter
                "tree_reduction_rewriter",  # makes reductions that do not vectorise
            ]
        ),
    },
    # Kernels chosen by timing would round differently from one process to the next.
    "gpu": {"xla_gpu_autotune_level": 0},
}


@dataclass(frozen=True)
class Layout:
    """`width` runs side by side, on the last axis of every array or on the first."""

    width: int
    runs_last: bool

    @classmethod
    def for_size(cls, size: int, state: int, platform: str, wide: bool) -> "Layout":
        """For runs whose largest array holds `size` numbers and whose state holds `state`."""
        if platform != "cpu":
            width = min(_GPU_TILE // size, _GPU_WIDEST) // (1 if wide else _NARROWING)
            return cls(_power_of_two_within(min(width, _GPU_STATE // state)), False)
        # A state far larger than an epoch's arrays is a buffer that epochs read in part.
        load = max(size, state // _BUFFER_DISCOUNT)
        if size > _CPU_RUNS_LAST_UP_TO:
            return cls(_power_of_two_within(2 * _CPU_TILE // load), False)
        return cls(int(np.clip(_power_of_two_within(_CPU_TILE // load), *_CPU_WIDTHS)), True)

    def map(self, function: Callable[..., Any], *batched: Any) -> Any:
        """`function` applied to every run of the tile."""
        return map_last(function, batched) if self.runs_last else jax.vmap(function)(*batched)

    def shape(self, one: Sequence[int]) -> tuple[int, ...]:
        """The tile's shape for an array whose shape in one run is `one`."""
        return (*one, self.width) if self.runs_last else (self.width, *one)

    def runs_first(self, tree: Any) -> Any:
        return jax.tree.map(lambda a: jnp.moveaxis(a, -1, 0), tree) if self.runs_last else tree


def largest_array(jaxpr: Any, ignored: set[tuple[int, ...]]) -> int:
    """The size of the largest array of floats that a computation makes, `ignored` shapes apart."""
    sizes = [1]
    for step in jaxpr.eqns:
        inner = [p for p in jax.tree.leaves(list(step.params.values())) if isinstance(p, JAXPRS)]
        sizes += [largest_array(part, ignored) for part in inner]
        # These mostly fuse into a reduction, and are then work without being memory.
        weight = 1 / 16 if step.primitive.name in _FUSED else _WEIGHTS.get(step.primitive.name, 1)
        made = [var.aval for var in step.outvars if jnp.issubdtype(var.aval.dtype, jnp.floating)]
        sizes += [int(aval.size * weight) for aval in made if aval.shape not in ignored]
    return max(sizes)


@functools.cache
def compiler_options(device: Any) -> dict[str, Any]:
    """The options for tiles on `device`, without any that this version of XLA has dropped."""
    options = dict(_OPTIONS.get(device.platform, {}))
    nothing = jax.jit(lambda x: x).lower(jax.device_put(np.float32(0), device))
    for name, value in list(options.items()):
        try:
            nothing.compile({name: value})
        except jax.errors.JaxRuntimeError:
            del options[name]
    return options


def _power_of_two_within(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)
