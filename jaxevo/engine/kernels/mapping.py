"""Running a function of lanes as one kernel, under `jit`, `vmap` and differentiation."""

import functools
import logging
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp
from jax.core import eval_jaxpr

from jaxevo.engine.backend import local_devices
from jaxevo.engine.cores import in_float64_on_cpu
from jaxevo.engine.kernels import nvidia
from jaxevo.engine.kernels.expressions import Inexpressible
from jaxevo.engine.kernels.translation import Kernel, translate

_log = logging.getLogger(__name__)
# A launch passes at most 4 KB of pointers.
_MOST_ARRAYS = 400


def in_gpu_kernel(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`; on an NVIDIA card as a single kernel, with a thread for each lane.

    XLA launches several kernels for each turn of a loop, which takes far longer than the
    arithmetic of a recurrence. Derivatives, and what cannot be translated, are left to it.

    Args:
        function: Takes and returns pytrees of arrays with independent lanes on their last axis,
            and works for any number of lanes. All lanes share what it closes over.
        *arguments: Those pytrees.
    """
    if _can_launch(local_devices()[0]):
        try:
            return _translated(function, arguments)
        except Inexpressible as reason:
            _log.info("A loop is left to XLA, since it has %s.", reason)
    return function(*arguments)


@functools.cache
def _can_launch(device: Any) -> bool:
    """Tries a small kernel, since the launch rests on the driver and on a call internal to XLA."""
    if not nvidia.is_nvidia(device):
        return False

    def running_sums(x: Array) -> tuple[Array, Array]:
        return lax.scan(lambda total, row: (total + row, total + row), 0 * x[0], x)

    def as_in_a_sweep(x: Array) -> tuple[Array, Array]:
        return lax.map(jax.vmap(lambda x: _translated(running_sums, (x,))), x)

    x = np.arange(1200, dtype=np.float32).reshape(2, 2, 3, 100)
    try:
        with jax.core.eval_context():
            totals, sums = jax.jit(as_in_a_sweep)(x)
            np.testing.assert_array_equal(totals, np.sum(x, axis=2))
            np.testing.assert_array_equal(sums, np.cumsum(x, axis=2))
    except Exception as error:
        warnings.warn(
            "Networks, trees and observers will be slow on this GPU, since jaxevo cannot launch "
            f"its own kernels ({error!r:.300}). The extra cuda or cuda12 installs what they need.",
            stacklevel=2,
        )
        return False
    return True


def _translated(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    one_lane = jax.tree.map(lambda a: jax.ShapeDtypeStruct((*a.shape[:-1], 1), a.dtype), arguments)
    traced, result_shapes = jax.make_jaxpr(function, return_shape=True)(*one_lane)
    # What NumPy made while tracing is structure, such as indices. Data are JAX's arrays.
    constants = [None if isinstance(c, Array) else np.asarray(c) for c in traced.consts]
    with jax.core.eval_context(), in_float64_on_cpu():
        kernel = translate(traced.jaxpr, constants)
    shared = [c for c in traced.consts if isinstance(c, Array)]
    per_lane = jax.tree.leaves(arguments)
    if len(shared) + len(per_lane) + len(kernel.buffers) > _MOST_ARRAYS:
        raise Inexpressible(f"more than {_MOST_ARRAYS} arrays")

    def through_xla(shared: list[Array], per_lane: list[Array]) -> list[Array]:
        remaining = iter(shared)
        consts = [next(remaining) if constant is None else constant for constant in constants]

        def of_lane(*arrays: Array) -> list[Array]:
            results = eval_jaxpr(traced.jaxpr, consts, *(array[..., None] for array in arrays))
            return [jnp.squeeze(result, -1) for result in results]

        return jax.vmap(of_lane, -1, -1)(*per_lane)

    def as_kernel(shared: list[Array], per_lane: list[Array]) -> list[Array]:
        inputs = [array for array in (*shared, *per_lane) if array.size]
        return _launched(kernel, per_lane[0].shape[-1], (), inputs)

    @jax.custom_jvp
    def call(*arrays: list[Array]) -> list[Array]:
        # Arrays that are committed to the CPU take the computation there.
        return lax.platform_dependent(*arrays, **{nvidia.PLATFORM: as_kernel}, default=through_xla)

    call.defjvp(lambda primals, tangents: jax.jvp(through_xla, primals, tangents))
    return jax.tree.unflatten(jax.tree.structure(result_shapes), call(shared, per_lane))


def _launched(
    kernel: Kernel, lanes: int, groups: tuple[int, ...], inputs: list[Array]
) -> list[Array]:
    """Each input has a leading axis for each of `groups`, of that length or, if shared, of 1."""
    count = math.prod(groups)
    if not 0 < count * lanes < 2**31:
        raise Inexpressible(f"{count * lanes:,} lanes")

    def block_numbers(array: Array) -> Array:
        shape = array.shape[: len(groups)]
        numbers = lax.iota(np.int32, math.prod(shape)).reshape(shape)
        return jnp.broadcast_to(numbers, groups).ravel()

    @jax.custom_batching.custom_vmap
    def call(inputs: list[Array]) -> list[Array]:
        sizes = jnp.array([lanes, count], np.int32)
        blocks = jnp.stack([block_numbers(array) for array in inputs])
        outputs = [
            jax.ShapeDtypeStruct((count, max(math.prod(shape), 1), lanes), dtype)
            for shape, dtype in kernel.buffers
        ]
        buffers = nvidia.launch(kernel.text, count * lanes, [sizes, blocks, *inputs], outputs)
        results = []
        for number in kernel.results:
            shape = kernel.buffers[number][0][:-1]
            results.append(buffers[number][:, : math.prod(shape)].reshape(*groups, *shape, lanes))
        return results

    @call.def_vmap
    def add_axis(size: int, is_batched: list[list[bool]], inputs: list[Array]) -> Any:
        pairs = zip(inputs, is_batched[0], strict=True)
        inputs = [array if has_axis else array[None] for array, has_axis in pairs]
        return _launched(kernel, lanes, (size, *groups), inputs), [True] * len(kernel.results)

    return call(inputs)
