"""The objective of `minimize`: it counts evaluations, keeps the best and enforces the budget."""

import functools
import math
import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.checks import unmasked
from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.criteria import has_many_digits
from jaxevo.engine.loops import without_deadlocks
from jaxevo.engine.space import Space
from jaxevo.engine.threads import stop_if_unwanted
from jaxevo.engine.threefry import split
from jaxevo.errors import UsageError
from jaxevo.problems.conditions import constraint_values
from jaxevo.problems.pytrees import Restore

_BUFFER_NUMBERS, _BUFFER_ROWS = 2**14, 64


class Spent(Exception):
    """The current stage, or the whole search, may evaluate no more."""


class Objective:
    """Turns points into losses, which fall as the value improves, and constraint values.

    Subclasses write `_rows`. A bad value is a loss of infinity.
    """

    def __init__(
        self, space: Space, dtype: Any, constrained: bool, budget: int, target: float | None
    ) -> None:
        self.space, self.constrained, self.budget = space, constrained, budget
        self.sign, self.dtype = -1.0 if space.maximize else 1.0, dtype
        self.resolution = float(np.finfo(dtype).eps)
        self.count = self.gradients = 0
        self.best_x = np.asarray(space.centre)
        self.best_loss = self.best_violation = math.inf
        self._target = None if target is None else self.sign * target
        self._limit = budget

    @property
    def reached_target(self) -> bool:
        if self._target is None or self.best_violation > 0 or self.best_loss > self._target:
            return False
        # As in a sweep, a value that only rounds to the target may lie on either side of it.
        is_tie = self.is_float32 and np.float32(self.best_loss) == np.float32(self._target)
        return not (is_tie and has_many_digits(self._target))

    @property
    def is_float32(self) -> bool:
        return self.resolution >= float(np.finfo(np.float32).eps)

    @property
    def left(self) -> int:
        """The evaluations that the current stage may still make."""
        return 0 if self.reached_target else self._limit - self.count

    @contextmanager
    def stage(self, evaluations: float) -> Iterator[None]:
        """A block that ends quietly once it has made so many evaluations."""
        outer, self._limit = self._limit, min(self._limit, self.count + int(evaluations))
        try:
            yield
        except Spent:
            pass
        finally:
            self._limit = outer

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A loss and a row of constraint values for each point. Raises `Spent` if not all fit."""
        fitting = self.admissible(points[: self.left])
        if len(fitting):
            values, constraints = self._rows(fitting)
            losses = self._record(fitting, values, constraints)
        if len(fitting) < len(points):
            raise Spent
        return losses, constraints

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray] | None:
        """The loss and its exact gradient, as one evaluation; None if there is no such gradient."""
        return None

    def admissible(self, points: np.ndarray) -> np.ndarray:
        """The points as the objective will see them."""
        if self.space.x0.dtype == bool:
            return points
        points, box = points.astype(self.dtype), self.space.bounds
        return points if box is None else np.minimum(np.maximum(points, box.low), box.high)

    def offer(self, x: np.ndarray, loss: float, violation: float) -> None:
        if loss < math.inf and (violation, loss) < (self.best_violation, self.best_loss):
            self.best_x, self.best_loss, self.best_violation = (
                x.copy(),
                float(loss),
                float(violation),
            )

    def _record(
        self, points: np.ndarray, values: np.ndarray, constraints: np.ndarray
    ) -> np.ndarray:
        stop_if_unwanted()
        self.count += len(points)
        losses = np.where(np.isnan(values), np.inf, self.sign * values)
        violations = np.where(losses < np.inf, violation_of(constraints), np.inf)
        best = np.lexsort((losses, violations))[0]
        self.offer(points[best], losses[best], violations[best])
        return losses

    def _rows(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError


def violation_of(constraints: np.ndarray) -> np.ndarray:
    total = np.maximum(constraints, 0).sum(axis=1)
    return np.where(np.isnan(total), np.inf, total)


class PythonObjective(Objective):
    """Calls plain functions, one point at a time."""

    def __init__(
        self,
        function: Callable[[Any], Any],
        constraints: list[Callable[[Any], Any]],
        restore: Restore,
        space: Space,
        budget: int,
        target: float | None,
    ) -> None:
        super().__init__(space, np.float64, bool(constraints), budget, target)
        self._function, self._constraints, self._restore = function, constraints, restore

    def _rows(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, rows = np.empty(len(points)), []
        for i, point in enumerate(points):
            value = _one_number(self._function(self._restore(point.copy())))
            if value.dtype == np.float32:
                self.resolution = float(np.finfo(np.float32).eps)
            values[i] = value.item()
            results = (c(self._restore(point.copy())) for c in self._constraints)
            rows.append([v for result in results for v in constraint_values(result, point).ravel()])
        return values, np.array(rows, float)


def _one_number(result: Any) -> np.ndarray:
    try:
        value = np.asarray(unmasked(result))
    except ValueError:
        # Parts of unequal shapes, such as a value and its gradient.
        value = np.empty(0)
    if value.dtype == object and isinstance(result, numbers.Real):
        return value.astype(float)
    if value.size != 1 or value.dtype.kind not in "fiub":
        raise UsageError(f"The objective must return one real number, not {result!r}.")
    return value


class JaxObjective(Objective):
    """Evaluates a problem in a compiled loop, in JAX's current precision."""

    def __init__(
        self, problem: Problem, key: np.ndarray, budget: int, target: float | None
    ) -> None:
        self.problem, self._key = as_arrays(problem), jax.device_put(key)
        self._on_device = jax.device_put(self.problem)
        space = self.problem.space
        super().__init__(space, space.step.dtype, bool(problem.constraints), budget, target)
        self._buffer_rows = int(np.clip(_BUFFER_NUMBERS // space.x0.size, 1, _BUFFER_ROWS))

    def _rows(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = []
        for first in range(0, len(points), self._buffer_rows):
            part = points[first : first + self._buffer_rows]
            buffer = np.zeros((self._buffer_rows, part.shape[1]), part.dtype)
            buffer[: len(part)] = part
            span = np.array([len(part), self.count + first], np.int32)
            parts.append(np.asarray(_table(self._on_device, buffer, span, self._key))[: len(part)])
        table = np.concatenate(parts, dtype=float)
        return table[:, 0], table[:, 1:]

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray] | None:
        if not self._is_differentiable:
            return None
        if not self.left:
            raise Spent
        point = self.admissible(point)
        row = np.asarray(
            _value_and_gradient(self._on_device, point, np.int32(self.count), self._key), float
        )
        stop_if_unwanted()
        self.count += 1
        self.gradients += 1
        loss = math.inf if math.isnan(row[0]) else self.sign * row[0]
        self.offer(point, loss, 0)
        return loss, self.sign * row[1:]

    @functools.cached_property
    def _is_differentiable(self) -> bool:
        try:
            _value_and_gradient.eval_shape(self.problem, self.space.x0, np.int32(0), self._key)
        except (ValueError, TypeError, NotImplementedError):
            return False
        return not self.constrained


def _value(x: Array, problem: Problem, number: Array, key: Array) -> Array:
    return (
        problem(x[None], jnp.int32(0), split(key, 1, number)[0])
        .values[0]
        .astype(problem.space.step.dtype)
    )


@jax.jit
@without_deadlocks
def _table(problem: Problem, points: Array, span: Array, key: Array) -> Array:
    """A row of value and constraints for the first `span[0]` points; the rest are not evaluated."""

    def row(i: Array) -> Array:
        with jax.default_matmul_precision("highest"):
            constraints = [c(points[i], jnp.int32(0)).ravel() for c in problem.constraints]
        return jnp.concatenate([_value(points[i], problem, span[1] + i, key)[None], *constraints])

    one = jax.eval_shape(row, jnp.int32(0))
    return lax.fori_loop(
        0,
        span[0],
        lambda i, rows: rows.at[i].set(row(i)),
        jnp.zeros((len(points), one.size), one.dtype),
    )


@jax.jit
@without_deadlocks
def _value_and_gradient(problem: Problem, x: Array, number: Array, key: Array) -> Array:
    value, gradient = jax.value_and_grad(_value)(x, problem, number, key)
    return jnp.concatenate([value[None], gradient])
