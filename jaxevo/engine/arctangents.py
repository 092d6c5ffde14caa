"""Arctangents that are right under the engine's compiler options.

With vectors of 512 bits, the `atan` of jaxlib 0.10 mixes up the elements of its vector. XLA uses
that routine for `atan2` with a constant 1 too, and the C library for any other.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax import numpy as jnp
from jax.extend import core

_IS_FAULTY = jax.__version_info__ < (0, 12)


def through_library(step: core.JaxprEqn) -> Callable[..., Any] | None:
    """A rule for `rewritten`."""
    is_arctangent = step.primitive.name in ("atan", "atan2")
    if not (_IS_FAULTY and is_arctangent):
        return None
    result: Any = step.outvars[0].aval
    return _arctangent if jnp.issubdtype(result.dtype, jnp.floating) else None


def _arctangent(y: Array, x: Array | float = 1.0) -> Array:
    # The result is NaN there anyway, and XLA no longer sees a constant.
    return jnp.arctan2(y, jnp.where(jnp.isnan(y), y, x))
