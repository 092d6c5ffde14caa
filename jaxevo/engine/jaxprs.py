"""Reading a jaxpr, in ways that hold for every supported JAX."""

from typing import Any

import jax
from jax import Array
from jax import numpy as jnp
from jax.extend import core

JAXPRS = (core.ClosedJaxpr, core.Jaxpr)
# Primitives that only call another jaxpr, and the parameter that holds it.
CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}


def bind(step: Any, *arrays: Any, **changes: Any) -> list[Array]:
    """The results of one step on `arrays`, with any `changes` to its parameters."""
    params = step.primitive.get_bind_params(step.params | changes)
    results = step.primitive.bind(*arrays, **params)
    return list(results) if step.primitive.multiple_results else [results]


def inner_jaxprs(step: Any) -> list[Any]:
    groups = (value if isinstance(value, tuple) else [value] for value in step.params.values())
    return [part for group in groups for part in group if isinstance(part, JAXPRS)]


def constants_of(jaxpr: Any) -> list[Any]:
    return list(getattr(jaxpr, "consts", ()))


def scan_counts(step: Any) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many after them are carried."""

    # Versions of JAX name these counts differently, but what is scanned has one more axis.
    def of_same_rank(outer: Any, inner: Any) -> int:
        return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outer, inner, strict=True))

    body = step.params["jaxpr"].jaxpr
    carried = of_same_rank(step.outvars, body.outvars)
    return of_same_rank(step.invars, body.invars) - carried, carried


def opened(closed: Any) -> Any:
    """A jaxpr that takes the constants of `closed` as its first inputs, and holds none of them."""
    jaxpr = closed.jaxpr
    inputs = [*jaxpr.constvars, *jaxpr.invars]
    debug_info = jaxpr.debug_info.with_unknown_names()
    return core.Jaxpr([], inputs, jaxpr.outvars, jaxpr.eqns, jaxpr.effects, debug_info)


def is_key(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def holds_tracers(tree: Any) -> bool:
    """Whether some array has no numbers yet, as under `jit` or `vmap`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))
