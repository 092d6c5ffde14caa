"""Ask and tell with NumPy arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import LARGEST_COUNT, flag, unmasked
from jaxevo.engine import driver
from jaxevo.engine.contracts import Algorithm, Problem
from jaxevo.engine.cores import in_float64_on_cpu
from jaxevo.engine.driver import Run, Task
from jaxevo.engine.jaxprs import is_key
from jaxevo.engine.loops import without_deadlocks
from jaxevo.engine.packing import Packed, Packing, on_host
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Space, static
from jaxevo.engine.threads import interruptible
from jaxevo.engine.threefry import seed_key
from jaxevo.errors import UsageError
from jaxevo.operators.shaping import check_selection, uses_raw_fitness
from jaxevo.problems.pytrees import flattened
from jaxevo.problems.spaces import user_space
from jaxevo.sweeps.builders import make_algorithm

_LARGEST_PACKED = 256


class _Elsewhere(Problem):
    """Tells the driver only what kind of evaluations will come."""

    constrained: bool = static()

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        zeros = jnp.zeros(len(x))
        return Evaluation(zeros, violation=zeros if self.constrained else None)


class Optimizer:
    """Any algorithm, for evaluations that happen outside Python.

    The same settings, seed and values give the same points, so a log of values restores a search.
    So does a pickle of the optimizer.

    Args:
        algorithm: A name or an `Algorithm`.
        x0: The start. For a pytree, `ask` gives flat rows and `restore` gives one its structure.
        bounds: As in SciPy.
        dim: The number of coordinates, where neither `x0` nor `bounds` shows it.
        maximize: Whether higher values are better.
        constrained: Whether `tell` also receives violations.
        seed: Of the random numbers.
        **settings: Those of the algorithm.

    >>> optimizer = Optimizer("cma-es", bounds=[(-5, 5), (-5, 5)])
    >>> while optimizer.evaluations < 600:
    ...     points = optimizer.ask()
    ...     optimizer.tell([(a - 1) ** 2 + b**2 for a, b in points])
    >>> abs(optimizer.best_x).round(3)
    array([1., 0.])
    """

    def __init__(
        self,
        algorithm: Any = "cma-es",
        *,
        x0: Any = None,
        bounds: Any = None,
        dim: int | None = None,
        maximize: bool = False,
        constrained: bool = False,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        start, self.restore = flattened(x0)
        with in_float64_on_cpu():
            space = user_space(dim, start, bounds, flag("maximize", maximize))
        self._begin(
            make_algorithm(algorithm, settings),
            space,
            flag("constrained", constrained),
            seed_key(seed),
        )

    @classmethod
    def in_space(
        cls, algorithm: Algorithm, space: Space, constrained: bool, key: np.ndarray
    ) -> Self:
        optimizer = cls.__new__(cls)
        optimizer._begin(algorithm, space, constrained, key)
        return optimizer

    def _begin(
        self, algorithm: Algorithm, space: Space, constrained: bool, key: np.ndarray
    ) -> None:
        self._algorithm, self._space, self._constrained = algorithm, space, constrained
        self._uses_raw_fitness = uses_raw_fitness(algorithm)
        self._task = self._new_task()
        with in_float64_on_cpu():
            self._packing = _packing_of(_first_run.eval_shape(self._task, key))
        self._advance(_first, key)

    def _new_task(self) -> Task:
        # One small run is fastest on the CPU, and users' values come as float64.
        with in_float64_on_cpu():
            problem = _Elsewhere(self._space, None, self._constrained)
            return jax.device_put(Task.of(self._algorithm, problem, LARGEST_COUNT))

    def _advance(self, program: Callable[..., Any], *arguments: Any) -> None:
        call = partial(program, self._packing, self._task, *arguments)
        with in_float64_on_cpu():
            # Only a user's operator can take for ever.
            self._x, status, self._run = interruptible(call) if self._task.stages else call()
        self._count, self._has_converged = np.asarray(status).tolist()

    def __getstate__(self) -> dict[str, Any]:
        # JAX would load its own arrays in float32, and cannot pickle a trace.
        arrays = {"_x": np.asarray(self._x), "_run": self.run}
        return vars(self) | arrays | {"_task": None, "_packing": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._task = self._new_task()
        self._packing = _packing_of(self._run)
        self._run = self._packing.pack(self._run, on_host)

    @property
    def run(self) -> Run:
        return self._packing.unpack(jax.device_get(self._run))

    def ask(self) -> np.ndarray:
        """The points to evaluate, a row each. They stay the same until `tell`."""
        return np.array(self._x)[: self._count]

    def tell(self, values: Any, violations: Any = None) -> None:
        """Takes a value for each point of `ask`; NaN where an evaluation failed.

        If `constrained`, `violations` says by how much each point breaks its constraints: a
        number, or a row with one for each constraint. At most 0 is feasible.
        """
        if (violations is not None) != self._constrained:
            raise UsageError("Give violations if, and only if, the optimizer has constrained=True.")
        if violations is not None:
            if np.asarray(violations).dtype == bool:
                raise UsageError(
                    "violations must say by how much, not True or False. Write a >= b as b - a."
                )
            rows = np.atleast_1d(np.asarray(unmasked(violations), float))
            violations = self._padded(
                "violations", np.maximum(rows, 0).reshape(len(rows), -1).sum(axis=1)
            )
        self._advance(_next, self._run, self._padded("values", values), violations)
        if self._uses_raw_fitness:
            check_selection(self._algorithm, self.run.result)

    def _padded(self, name: str, numbers: Any) -> np.ndarray:
        count, numbers = self._count, np.atleast_1d(np.asarray(unmasked(numbers), float))
        if numbers.size != count or len(numbers) != count:
            raise UsageError(
                f"tell needs {count} {name}, one for each point of ask, not shape {numbers.shape}."
            )
        return np.concatenate([numbers.ravel(), np.full(len(self._x) - count, np.nan)])

    @property
    def best_x(self) -> np.ndarray:
        return np.array(self.run.result.best_x)

    @property
    def best_value(self) -> float:
        """NaN until a finite value was told."""
        return float(self.run.result.best_value)

    @property
    def evaluations(self) -> int:
        return int(self.run.result.evaluations)

    @property
    def has_converged(self) -> bool:
        """Whether the last `tell` ended an attempt of `cma-es`."""
        return bool(self._has_converged)


def _packing_of(run: Run) -> Packing:
    """A call from the host takes longer over many small arrays than over their arithmetic."""
    return Packing(run, lambda leaf: leaf.size <= _LARGEST_PACKED and not is_key(leaf))


def _ask(packing: Packing, task: Task, run: Run) -> tuple[Array, Array, Packed]:
    x, run = driver.ask(task, run)
    has_converged = jnp.all(run.state.memory.get("converged", False))
    status = [task.algorithm.evaluations(run.state), has_converged]
    return x, jnp.array(status, np.int32), packing.pack(run)


@jax.jit
def _first_run(task: Task, key: Array) -> Run:
    return driver.ask(task, driver.start(task, key, key))[1]


@partial(jax.jit, static_argnums=0)
@without_deadlocks
def _first(packing: Packing, task: Task, key: Array) -> tuple[Array, Array, Packed]:
    return _ask(packing, task, driver.start(task, key, key))


@partial(jax.jit, static_argnums=0)
@without_deadlocks
def _next(
    packing: Packing, task: Task, run: Packed, values: Array, violations: Array | None
) -> tuple[Array, Array, Packed]:
    evaluation = Evaluation(values, violation=violations)
    return _ask(packing, task, driver.tell(task, packing.unpack(run), evaluation))
