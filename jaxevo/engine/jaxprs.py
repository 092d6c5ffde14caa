"""Reading a jaxpr, in ways that hold for every supported JAX."""

from typing import Any

import jax
from jax import Array
from jax import numpy as jnp
from jax.extend import core

JAXPRS = (core.ClosedJaxpr, core.Jaxpr)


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


def opened(closed: Any) -> Any:
    """A jaxpr that takes the constants of `closed` as its first inputs, and holds none of them."""
    jaxpr = closed.jaxpr
    inputs = [*jaxpr.constvars, *jaxpr.invars]
    debug_info = jaxpr.debug_info.with_unknown_names()
    return core.Jaxpr([], inputs, jaxpr.outvars, jaxpr.eqns, jaxpr.effects, debug_info)


def is_key(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
