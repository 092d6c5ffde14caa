"""Compiling a whole loop into one CPU kernel, where that is known to be safe.

XLA compiles such a kernel with an emitter that knows only some operations, and that cannot call a
library. On anything else it fails, or aborts the process. So a loop becomes one kernel only if
all its steps, as `vmap` leaves them, are on the list here. Any other loop runs as usual.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp
from jax.core import eval_jaxpr
from jax.experimental.scheduling_groups import xla_metadata_call
from jax.extend import core

from jaxevo.engine.lanes import ELEMENTWISE
from jaxevo.engine.rewriting import all_steps

_NAMES = """
    add_any argmax argmin bitcast_convert_type broadcast_in_dim clz concatenate copy cummax cummin
    cumprod cumsum digamma dot_general dynamic_slice dynamic_update_slice gather iota lgamma
    nextafter one_minus_square pad population_count reshape rev slice split squeeze stack
    stop_gradient tile transpose unstack
    closed_call cond custom_jvp_call custom_vjp_call custom_vmap_call jit scan while
"""
_REDUCTIONS = {"reduce", *(f"reduce_{kind}" for kind in ("sum", "prod", "max", "min", "and", "or"))}
_SAFE = ELEMENTWISE | _REDUCTIONS | set(_NAMES.split())
_SCATTERS = {"scatter", "scatter-add", "scatter-sub", "scatter-mul"}
# Without the engine's options, XLA hands a reduction of so many floats to a library.
_LIBRARY_REDUCTION = 4096

_KERNEL = {"xla_cpu_small_call": "true", "inlineable": "false"}
# XLA ignores this one. It marks a loop that can be one kernel under the engine's options only.
_CANDIDATE = {"jaxevo_candidate": "true"}


def fits_one_kernel(jaxpr: core.Jaxpr) -> bool:
    """Whether all of `jaxpr` is known to be safe there, under the engine's options."""
    return all(map(_is_safe, all_steps(jaxpr)))


def _is_safe(step: Any) -> bool:
    if step.primitive.name in _SCATTERS:
        # XLA turns a scatter to a single place into the update of a slice.
        return bool(step.invars[1].aval.ndim == 1)
    return step.primitive.name in _SAFE


def _may_call_library(step: Any) -> bool:
    """Whether XLA may hand `step` to a library, unless the engine's options forbid that."""
    if step.primitive.name == "dot_general":
        return min(var.aval.ndim for var in step.invars) > 1
    if step.primitive.name not in _REDUCTIONS:
        return False
    operand = step.invars[0].aval
    return operand.size >= _LIBRARY_REDUCTION and operand.dtype not in (np.int32, np.bool_)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def as_one_kernel(jaxpr: core.Jaxpr, constants: list[Any]) -> list[Any]:
    """The results of `jaxpr`, which has no arguments but its `constants`."""
    empty = {i: np.zeros(a.shape, a.dtype) for i, a in enumerate(constants) if not np.size(a)}
    count = len(constants)

    def kernel(*arguments: Array) -> Any:
        remaining = iter(arguments)
        arrays = [empty[i] if i in empty else next(remaining) for i in range(count)]
        # XLA aborts on a kernel with an argument that it does not read.
        firsts = [jnp.real(jnp.ravel(array)[0]).astype(np.float32) for array in arguments]
        return eval_jaxpr(jaxpr, arrays), sum(firsts, jnp.float32(0))

    # Constants would be copied into the kernel, and so leave their arguments unread.
    arguments = lax.optimization_barrier([array for array in constants if np.size(array)])
    return lax.optimization_barrier(_marked(kernel, arguments))[0]


@as_one_kernel.defjvp
def _differentiated(jaxpr: core.Jaxpr, primals: Any, tangents: Any) -> Any:
    # The kernels that differentiation would derive could leave arguments unread.
    return jax.jvp(lambda constants: eval_jaxpr(jaxpr, constants), primals, tangents)


def _marked(kernel: Callable[..., Any], arguments: Sequence[Array]) -> Any:
    """`kernel(*arguments)`. It is judged again under each `vmap`, which changes its steps."""

    @jax.custom_batching.custom_vmap
    def call(*arguments: Array) -> Any:
        jaxpr = jax.make_jaxpr(kernel)(*arguments).jaxpr
        if not fits_one_kernel(jaxpr):
            return kernel(*arguments)
        needs_options = any(map(_may_call_library, all_steps(jaxpr)))
        return xla_metadata_call(kernel, **_CANDIDATE if needs_options else _KERNEL)(*arguments)

    @call.def_vmap
    def call_on_batch(size: int, batched: list[bool], *arguments: Array) -> tuple[Any, Any]:
        axes = tuple(0 if has_batch else None for has_batch in batched)
        results = _marked(jax.vmap(kernel, axes), arguments)
        return results, jax.tree.map(lambda _: True, results)

    return call(*arguments)


def candidates_as_kernels(step: core.JaxprEqn) -> Callable[..., Any] | None:
    """A rule for `rewritten`, for a program that is compiled with the engine's options."""
    # JAX 0.10 keeps the attributes among the other parameters.
    if _CANDIDATE.keys() <= dict(step.params.get("xla_metadata", step.params)).keys():
        return xla_metadata_call(core.jaxpr_as_fun(step.params["jaxpr"]), **_KERNEL)
    return None
