"""Long loops with small bodies, such as the simulation of a recurrence."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import lax
from jax.experimental.scheduling_groups import xla_metadata_call

from jaxevo.engine.backend import local_devices, on_cpu
from jaxevo.engine.layout import compiler_options


def scan(step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, xs: Any) -> tuple[Any, Any]:
    """`lax.scan`, compiled into a single kernel on a CPU.

    Otherwise each operation of the body is dispatched on its own, which costs more than it does.
    """

    def loop(carry: Any, xs: Any) -> Any:
        return lax.scan(lambda carry, x: step(carry, x), carry, xs)  # a cell cannot be hashed

    if not on_cpu():
        return loop(carry, xs)
    return xla_metadata_call(loop, xla_cpu_small_call="true", inlineable="false")(carry, xs)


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
