"""Long loops with small bodies, such as the simulation of a recurrence."""

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp
from jax.core import eval_jaxpr
from jax.experimental.scheduling_groups import xla_metadata_call

from jaxevo.engine.arrays import IN_ONE_KERNEL
from jaxevo.engine.backend import local_devices, on_cpu
from jaxevo.engine.layout import compiler_options


def scan(step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, xs: Any) -> tuple[Any, Any]:
    """`lax.scan`, compiled into a single kernel on a CPU.

    Otherwise each operation of the body is dispatched on its own, which costs more than it does.
    """

    def loop() -> Any:
        return lax.scan(lambda carry, x: step(carry, x), carry, xs)  # a cell cannot be hashed

    if not on_cpu() or IN_ONE_KERNEL.get():
        return loop()
    context = contextvars.copy_context()
    context.run(IN_ONE_KERNEL.set, True)
    traced, shapes = context.run(jax.make_jaxpr(loop, return_shape=True))
    results = _as_one_kernel(traced.jaxpr, list(traced.consts))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _as_one_kernel(jaxpr: Any, arrays: list[Any]) -> list[Any]:
    """XLA aborts on a kernel with an argument that it does not read, so this one reads each."""

    def kernel(filled: list[Any]) -> Any:
        given = iter(filled)
        own = [next(given) if np.size(a) else np.zeros(a.shape, a.dtype) for a in arrays]
        firsts = [jnp.ravel(array)[0].astype(np.float32) for array in filled]
        return eval_jaxpr(jaxpr, own), sum(firsts, jnp.float32(0))

    call = xla_metadata_call(kernel, xla_cpu_small_call="true", inlineable="false")
    # Constants would be copied into the kernel, and so leave their arguments unread.
    filled = lax.optimization_barrier([array for array in arrays if np.size(array)])
    return lax.optimization_barrier(call(filled))[0]


@_as_one_kernel.defjvp
def _differentiated(jaxpr: Any, primals: Any, tangents: Any) -> Any:
    # The kernels that differentiation would derive could leave arguments unread.
    return jax.jvp(lambda arrays: eval_jaxpr(jaxpr, arrays), primals, tangents)


def compiled(*static: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jit` with the engine's options, for calls from the host. `static` are positions."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            return _jitted(function, static, local_devices()[0])(*arguments)

        return call

    return decorate


@functools.cache
def _jitted(function: Callable[..., Any], static: Sequence[int], device: Any) -> Any:
    return jax.jit(function, static_argnums=static, compiler_options=compiler_options(device))
