"""Compiling programs, and their long loops with small bodies such as a recurrence's."""

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import lax
from jax.core import eval_jaxpr

from jaxevo.engine.arctangents import through_library
from jaxevo.engine.arrays import IN_ONE_KERNEL
from jaxevo.engine.backend import local_devices, on_cpu
from jaxevo.engine.lapack import in_cheap_batches
from jaxevo.engine.layout import compiler_options
from jaxevo.engine.one_kernel import as_one_kernel, candidates_as_kernels, fits_one_kernel
from jaxevo.engine.rewriting import Rule, rewritten
from jaxevo.engine.threads import stop_if_unwanted


def scan(step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, xs: Any) -> tuple[Any, Any]:
    """`lax.scan`, compiled into a single kernel on a CPU if its body allows that.

    Otherwise each operation of the body is dispatched on its own, which costs more than it does.
    """

    def loop() -> Any:
        return lax.scan(lambda carry, x: step(carry, x), carry, xs)  # a cell cannot be hashed

    if not on_cpu() or IN_ONE_KERNEL.get():
        return loop()
    context = contextvars.copy_context()
    context.run(IN_ONE_KERNEL.set, True)
    traced, shapes = context.run(jax.make_jaxpr(loop, return_shape=True))
    evaluate = as_one_kernel if fits_one_kernel(traced.jaxpr) else eval_jaxpr
    results = evaluate(traced.jaxpr, list(traced.consts))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def without_deadlocks(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, made safe for a plain `jit`. A program with a user's code needs this."""
    return _on_cpu_rewritten(function, in_cheap_batches)


def for_engine_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """`without_deadlocks`, with what `layout.compiler_options` allow and need."""
    return _on_cpu_rewritten(
        function,
        lambda step: in_cheap_batches(step) or through_library(step) or candidates_as_kernels(step),
    )


def _on_cpu_rewritten(function: Callable[..., Any], rule: Rule) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return (rewritten(function, rule) if on_cpu() else function)(*arguments)

    return call


def compiled(*static: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jit` with the engine's options, for calls from the host. `static` are positions."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            stop_if_unwanted()
            return _jitted(function, static, local_devices()[0])(*arguments)

        return call

    return decorate


@functools.cache
def _jitted(function: Callable[..., Any], static: Sequence[int], device: Any) -> Any:
    options = compiler_options(device)
    return jax.jit(for_engine_options(function), static_argnums=static, compiler_options=options)
