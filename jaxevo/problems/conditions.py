"""What surrounds an objective: constraints, moving bounds and a known optimum."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_numbers, unmasked
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.schedules import PROBE_EPOCHS
from jaxevo.engine.space import Box, Space, static
from jaxevo.engine.tracing import Traced, traced
from jaxevo.errors import UsageError
from jaxevo.problems.pytrees import Restore
from jaxevo.tags import stored_as

_PROBE_STEPS = np.array([0, 1, 3, 10, 20, 25, 25, 50])


@stored_as("Constraint", "function time_varying")
class Constraint(struct.PyTreeNode):
    function: Traced
    time_varying: bool = static()

    def __call__(self, x: Array, epoch: Array) -> Array:
        return jnp.asarray(self.function(x, epoch))


@stored_as("_Moving", "function dim is_box")
class _Moving(struct.PyTreeNode):
    """A vector, or a box, as a function of the epoch."""

    function: Traced
    dim: int = static()
    is_box: bool = static()

    def __call__(self, epoch: Array) -> Array | Box:
        value = jnp.asarray(self.function(jnp.asarray(epoch, float_dtype())), float_dtype())
        if self.is_box:
            return Box(*jnp.broadcast_to(value, (self.dim, 2)).T)
        return jnp.broadcast_to(value, (self.dim,))


def conditions(
    space: Space, constraints: Any, bounds: Any, optimum: Any, restore: Restore = lambda x: x
) -> dict[str, Any]:
    """The fields `constraints`, `bounds_at` and `optimum` of a problem, from a user's settings."""
    dim = len(space.x0)
    fields: dict[str, Any] = {
        "constraints": tuple(_constraint(c, space, restore) for c in inequalities(constraints))
    }
    if callable(bounds):
        fields["bounds_at"] = _Moving(traced(bounds, "bounds", PROBE_EPOCHS), dim, True)
    if callable(optimum):
        fields["optimum"] = _Moving(traced(optimum, "optimum", PROBE_EPOCHS), dim, False)
    elif optimum is not None:
        fields["optimum"] = vector("optimum", optimum, dim)
    return fields


def vector(name: str, value: Any, dim: int) -> np.ndarray:
    if np.shape(numbers := real_numbers(name, value)) not in ((), (dim,)):
        raise UsageError(f"{name} must have {dim} coordinates, not shape {np.shape(numbers)}.")
    return np.broadcast_to(numbers, dim)


def inequalities(constraints: Any) -> list[Callable[..., Any]]:
    """Functions that must be at most 0, from those or from SciPy's forms of inequality."""
    if constraints is None:
        return []
    return [
        _inequality(c)
        for c in (constraints if isinstance(constraints, list | tuple) else [constraints])
    ]


def _inequality(given: Any) -> Callable[..., Any]:
    if callable(given):
        return given
    if isinstance(given, Mapping) and given.get("type") == "ineq":
        return lambda x: -constraint_values(given["fun"](x, *given.get("args", ())), x)
    if hasattr(given, "lb") and not np.any(np.equal(given.lb, given.ub)):

        def excess(x: Any) -> Any:
            numpy = _numpy_for(x)
            value = numpy.atleast_1d(constraint_values(_bounded(given, x), x))
            return numpy.maximum(np.asarray(given.lb) - value, value - np.asarray(given.ub))

        return excess
    raise UsageError(
        "A constraint is a function that must be at most 0, or one of SciPy's inequalities, not "
        f"{given!r}. Write an equality as abs(h(x)) - tolerance."
    )


def _bounded(constraint: Any, x: Any) -> Any:
    """What one of SciPy's classes of constraint keeps between its limits."""
    if hasattr(constraint, "A"):
        return (constraint.A.toarray() if hasattr(constraint.A, "toarray") else constraint.A) @ x
    return constraint.fun(x) if hasattr(constraint, "fun") else x


def constraint_values(result: Any, x: Any) -> Any:
    """What a constraint returned for `x`, as an array of real numbers."""
    numpy = _numpy_for(x)
    for part in result if isinstance(result, list | tuple) else [result]:
        dtype = part.dtype if hasattr(part, "dtype") else np.asarray(part).dtype
        if dtype == np.bool_:
            raise UsageError(
                "A constraint must return a number that shows how far it is broken, not True or "
                "False. Write a >= b as the function b - a, which must be at most 0."
            )
        if not (jnp.issubdtype(dtype, jnp.floating) or jnp.issubdtype(dtype, jnp.integer)):
            raise UsageError(f"A constraint must return real numbers, not {result!r}.")
    return numpy.asarray(unmasked(result))


def _numpy_for(x: Any) -> Any:
    return jnp if any(isinstance(leaf, Array) for leaf in jax.tree.leaves(x)) else np


def _constraint(function: Callable[..., Any], space: Space, restore: Restore) -> Constraint:
    time = time_keyword(function)

    def constraint(x: Array, epoch: Array) -> Array:
        moment = {time: jnp.asarray(epoch, float_dtype())} if time else {}
        return constraint_values(function(restore(x), **moment), x)

    return Constraint(
        traced(constraint, "constraint", probe_points(space), np.int32(1), origin=function),
        time is not None,
    )


def time_keyword(function: Callable[..., Any]) -> str | None:
    """The name by which `function` asks for the epoch: `t` or `epoch`, without a default."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:
        return None
    return next(
        (p.name for p in parameters if p.name in ("t", "epoch") and p.default is p.empty), None
    )


def probe_points(space: Space) -> np.ndarray:
    """Points near and far from the start, within the bounds."""
    # NumPy keeps this legacy generator's stream fixed.
    offsets = np.random.RandomState(0).uniform(-1, 1, (len(_PROBE_STEPS), len(space.x0)))
    if space.x0.dtype == bool:
        return offsets > 0
    points = (space.centre + _PROBE_STEPS[:, None] * offsets * space.step).astype(float_dtype())
    return points if space.bounds is None else np.clip(points, space.bounds.low, space.bounds.high)
