"""What surrounds an objective: constraints, moving bounds, and solutions that are pytrees."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_numbers
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.schedules import PROBE_EPOCHS
from jaxevo.engine.space import Box, Space, static
from jaxevo.engine.tracing import Traced, traced
from jaxevo.errors import UsageError
from jaxevo.tags import stored_as

_PROBE_STEPS = np.array([0, 1, 3, 10, 20, 25, 25, 50])
Restore = Callable[[Any], Any]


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
        return lambda x: -_numpy_for(x).asarray(given["fun"](x, *given.get("args", ())))
    if hasattr(given, "lb") and not np.any(np.equal(given.lb, given.ub)):

        def excess(x: Any) -> Any:
            numpy = _numpy_for(x)
            value = numpy.atleast_1d(
                numpy.asarray(given.A @ x if hasattr(given, "A") else given.fun(x))
            )
            return numpy.maximum(np.asarray(given.lb) - value, value - np.asarray(given.ub))

        return excess
    raise UsageError(
        "A constraint is a function that must be at most 0, or one of SciPy's inequalities, not "
        f"{given!r}. Write an equality as abs(h(x)) - tolerance."
    )


def _numpy_for(x: Any) -> Any:
    return np if isinstance(x, np.ndarray) else jnp


def _constraint(function: Callable[..., Any], space: Space, restore: Restore) -> Constraint:
    time = time_keyword(function)

    def constraint(x: Array, epoch: Array) -> Array:
        return function(restore(x), **({time: jnp.asarray(epoch, float_dtype())} if time else {}))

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


def flattened(x0: Any) -> tuple[Any, Restore]:
    """`x0` as a vector, and the function that gives a vector the structure of `x0` again.

    >>> start, restore = flattened({"slope": 2.0, "weights": np.eye(2)})
    >>> start.shape, restore(start)["weights"].shape
    ((5,), (2, 2))
    """
    is_list = isinstance(x0, list | tuple) and all(
        np.isscalar(v) or getattr(v, "ndim", 1) == 0 for v in x0
    )
    if x0 is None or is_list or (jax.tree_util.all_leaves([x0]) and np.ndim(x0) < 2):
        return x0, lambda x: x
    leaves, structure = jax.tree.flatten(x0)
    arrays = [np.asarray(real_numbers("x0", leaf)) for leaf in leaves]
    ends = np.cumsum([array.size for array in arrays])

    def restore(x: Any) -> Any:
        parts = (
            x[end - a.size : end].reshape(a.shape) for a, end in zip(arrays, ends, strict=True)
        )
        return jax.tree.unflatten(structure, parts)

    return np.concatenate([np.zeros(0), *(array.ravel() for array in arrays)]), restore


def probe_points(space: Space) -> np.ndarray:
    """Points near and far from the start, within the bounds."""
    # NumPy keeps this legacy generator's stream fixed.
    offsets = np.random.RandomState(0).uniform(-1, 1, (len(_PROBE_STEPS), len(space.x0)))
    if space.x0.dtype == bool:
        return offsets > 0
    points = (space.centre + _PROBE_STEPS[:, None] * offsets * space.step).astype(float_dtype())
    return points if space.bounds is None else np.clip(points, space.bounds.low, space.bounds.high)
