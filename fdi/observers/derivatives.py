"""The Jacobian of a user's step or measurement."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from jaxevo.errors import UsageError


def with_jacobian(function: Callable[[Array], Array], x: Array) -> tuple[Array, Array]:
    """`function(x)` and its Jacobian, by whichever mode of differentiation it allows."""
    try:
        value, along = jax.linearize(function, x)
        return value, jax.vmap(along, out_axes=1)(np.eye(len(x), dtype=x.dtype))
    except (TypeError, ValueError, NotImplementedError):
        # `odeint`, and any other `custom_vjp`, has derivatives in reverse mode only.
        jacobian = _in_reverse_mode(function, x)
        return function(x), jacobian


def _in_reverse_mode(function: Callable[[Array], Array], x: Array) -> Array:
    try:
        return jax.jacrev(function)(x)
    except (ValueError, NotImplementedError) as error:
        raise UsageError(
            "This observer needs the derivatives of step and measure, and JAX cannot find them: "
            f"{str(error).splitlines()[0]}"
        ) from error
