"""A function of one point as a problem."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import flag, real_numbers, whole_number
from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.population import Evaluation
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import static
from jaxevo.engine.threefry import split
from jaxevo.engine.tracing import NotTraceable, Traced, retraced, traced
from jaxevo.errors import UsageError
from jaxevo.problems.conditions import conditions, probe_points, time_keyword
from jaxevo.problems.overflows import overflows
from jaxevo.problems.pytrees import flattened
from jaxevo.problems.spaces import first_bounds, user_space
from jaxevo.tags import stored_as

# The epoch and the key at which a function is traced and probed.
_ANY_MOMENT = (np.int32(1), np.zeros(2, np.uint32))


@stored_as("Formula", "function")
class Formula(Problem):
    """`function(x)` at each point of a population."""

    function: Callable[[Array], Array] = static()

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        return Evaluation(jax.vmap(self.function)(x))


@stored_as("FunctionProblem", "function reads_time arguments")
class FunctionProblem(Problem):
    """A user's function, adapted to `function(x, epoch, key, arguments)`."""

    function: Traced
    reads_time: bool = static()
    arguments: dict[str, Any] = struct.field(default_factory=dict)

    @property
    def time_varying(self) -> bool:
        return self.reads_time or super().time_varying

    def without_measuring(self) -> Problem:
        return self.replace(optimum=None)

    def retraced(self) -> Self:
        """With the function traced for these `arguments`, which a sweep may have replaced."""
        function = self.function.retraced(*_ANY_MOMENT, self.arguments)
        fields = {name: getattr(self, name) for name in ("constraints", "bounds_at", "optimum")}
        return self.replace(function=function, **retraced(fields))

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        at_each = jax.vmap(self.function, (0, None, 0, None))
        return Evaluation(at_each(x, epoch, split(key, len(x)), self.arguments))


@stored_as("_FunctionTradeoff", "reference")
class _FunctionTradeoff(FunctionProblem):
    reference: Any = struct.field(default=None, kw_only=True)

    def without_measuring(self) -> Problem:
        fields = {name: value for name, value in vars(self).items() if name != "reference"}
        return FunctionProblem(**fields).without_measuring()


def reference_point(reference: Any, objectives: int) -> np.ndarray | None:
    """The corner from which the hypervolume is measured, checked."""
    if reference is None:
        return None
    if objectives < 2 or np.shape(reference) not in ((), (objectives,)):
        raise UsageError(
            f"reference needs several objectives and a value for each, not {reference!r}."
        )
    return real_numbers("reference", reference) + np.zeros(objectives)


def _directions(maximize: Any, objectives: int) -> Any:
    if np.ndim(maximize) == 0:
        return (
            (flag("maximize", maximize),) * objectives
            if objectives > 1
            else flag("maximize", maximize)
        )
    if len(maximize) != objectives or objectives < 2:
        raise UsageError(
            f"maximize has {len(maximize)} directions, so it needs objectives={len(maximize)}."
        )
    return tuple(flag("maximize", direction) for direction in maximize)


def own_arguments(function: Callable[..., Any]) -> list[str]:
    """The names of the arguments of `function` that are settings."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:
        return []
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return [name for name in named if name != time_keyword(function)]


def from_function(
    function: Callable[..., Array],
    /,
    dim: int | None = None,
    x0: Any = None,
    bounds: Any = None,
    maximize: Any = False,
    constraints: Any = None,
    region: Any = None,
    optimum: Any = None,
    objectives: int = 1,
    reference: Any = None,
    **arguments: Any,
) -> FunctionProblem:
    """A problem from a JAX function of one point.

    Args:
        function: Takes a solution and returns a number. With an argument `t` it changes with the
            epoch, and with an argument `key` it is noisy.
        dim: The number of coordinates, where neither `x0` nor `bounds` shows it.
        x0: The start: a vector of numbers or of bools, or any pytree of arrays. Without it each
            run starts at a random point within `bounds`.
        bounds: As in SciPy, or a function of the epoch that returns that. A single (low, high)
            applies to every coordinate.
        maximize: Whether higher values are better; with several objectives, also one for each.
        constraints: A function, or several, whose values must be at most 0. They may take `t`.
        region: A box of random starts, given like `bounds`.
        optimum: Where the optimum is, or a function of the epoch; only measures use it.
        objectives: How many values the function returns.
        reference: A point worse than the front, from which its hypervolume is measured.
        **arguments: The function's further arguments.
    """
    start, restore = flattened(x0)
    objectives = whole_number("objectives", objectives, 1, 100)
    space = user_space(dim, start, first_bounds(bounds), _directions(maximize, objectives), region)
    corner = reference_point(reference, objectives)
    time = time_keyword(function)
    is_noisy = "key" in own_arguments(function) and "key" not in arguments

    def adapt(leaves: dict[str, Any]) -> FunctionProblem:
        def objective(x: Array, epoch: Array, key: Array, leaves: dict[str, Any]) -> Array:
            moment = ({time: jnp.asarray(epoch, float_dtype())} if time else {}) | (
                {"key": key} if is_noisy else {}
            )
            value = jnp.asarray(function(restore(x), **arguments | leaves | moment))
            return value.reshape(()) if value.size == 1 else value

        others = (*_ANY_MOMENT, leaves)
        adapted = traced(objective, "objective", probe_points(space), *others, origin=function)
        output = adapted.output
        if output.shape != space.objective_shape or jnp.iscomplexobj(output):
            wanted = "one real number" if objectives == 1 else f"{objectives} real numbers"
            raise UsageError(
                f"The objective {adapted.name} must return {wanted}, not {output.dtype} of shape "
                f"{output.shape}. In a sweep, objectives= declares how many it returns."
            )
        fields = conditions(space, constraints, bounds, optimum, restore)
        kind = FunctionProblem if corner is None else partial(_FunctionTradeoff, reference=corner)
        return kind(space, None, adapted, time is not None, leaves, **fields)

    # Numbers are leaves, unless the function needs them while traced, as a size or in an `if`.
    numbers = {
        name: v
        for name, v in arguments.items()
        if isinstance(v, float | int | np.number | np.ndarray | Array)
    }
    try:
        problem = adapt(as_arrays(numbers))
    except NotTraceable:
        if not numbers:
            raise
        return adapt({})
    return adapt({}) if overflows(problem.function, numbers) else problem
