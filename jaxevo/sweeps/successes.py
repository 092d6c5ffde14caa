"""Successes that float32 cannot tell from failures."""

import warnings
from typing import Any

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine import driver
from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.jaxprs import holds_tracers
from jaxevo.engine.threefry import split
from jaxevo.engine.tracing import NotTraceable, Snapshot, retraced
from jaxevo.sweeps.cells import Cell
from jaxevo.sweeps.variables import RUNS, Rows

# What is left of a difference of large numbers has none of its 16 lowest bits set.
_LOW_BITS = 2**16 - 1
_FLOAT64_ERROR = 1e-13
_RUNS_A_CALL = 64
_TOO_CLOSE = "came closer to the target than the precision of float32 can tell"
_REMEDY = "Use float64 (JAX_ENABLE_X64=1), or a target that is easier to tell from the optimum."


class TargetCheck:
    """Withdraws the successes that only rounding brought about, and warns of them."""

    def __init__(self, cells: list[Cell]) -> None:
        self._cells = cells
        self._targets = np.array([_single_target(cell) for cell in cells])
        self._signs = np.array([np.all(c.task.problem.space.maximize) for c in cells]) * 2 - 1
        self._snapshot = Snapshot()
        self._undecided = 0

    def confirmed(self, rows: Rows) -> Rows:
        """`rows`, with each doubtful success tried again in float64."""
        if not self._applies_to(rows):
            return rows
        columns = rows.columns
        values, targets = columns["best_value"], self._targets[columns["cell"]]
        is_doubtful = columns["success"] & ~np.isnan(targets) & may_be_rounded(values, targets)
        is_false = np.zeros(len(values), bool)
        for number in np.unique(columns["cell"][is_doubtful]):
            places = np.flatnonzero(is_doubtful & (columns["cell"] == number))
            with self._snapshot.held():
                exact = _values_of_runs(
                    self._cells[number], columns["best_x"][places], columns["run"][places]
                )
            is_false[places] = misses(exact, values[places], targets[places], self._signs[number])
        withdrawn = {
            name: np.where(is_false, driver.NEVER, columns[name])
            for name in ("success_epoch", "success_evaluations")
        }
        return Rows(RUNS, columns | withdrawn | {"success": columns["success"] & ~is_false})

    def add(self, rows: Rows) -> None:
        """Counts the runs that met the target, as float32 holds it, and are no successes."""
        if self._applies_to(rows):
            columns = rows.columns
            rounded = self._targets[columns["cell"]].astype(np.float32)
            meets = self._signs[columns["cell"]] * (columns["best_value"] - rounded) >= 0
            is_feasible = columns.get("violation", 0) == 0
            self._undecided += int(np.sum(meets & is_feasible & ~columns["success"]))

    def warn(self) -> None:
        if self._undecided:
            warnings.warn(
                f"{self._undecided:,} runs {_TOO_CLOSE}, and do not count as successes. {_REMEDY}",
                stacklevel=4,
            )

    def _applies_to(self, rows: Rows) -> bool:
        if rows.kind != RUNS or np.isnan(self._targets).all():
            return False
        return rows.columns["best_value"].dtype == np.float32


def confirmed_run(run: driver.Run, problem: Problem, target: Any) -> driver.Run:
    """`run` without a success that float64 denies. Under `jit` or `vmap` that cannot be tried."""
    if target is None or problem.space.objective_shape or holds_tracers(run):
        return run
    value = np.asarray(run.result.best_value)
    if value.dtype != np.float32 or not (run.result.success and may_be_rounded(value, target)):
        return run
    world, point = jax.tree.map(lambda a: np.asarray(a)[None], (run.world, run.result.best_x))
    exact = _in_float64(problem, world, point)
    if not misses(exact, value, np.asarray(target, float), 1 if problem.space.maximize else -1):
        return run
    warnings.warn(f"The run {_TOO_CLOSE}, and does not count as a success. {_REMEDY}", stacklevel=3)
    return run.replace(result=run.result.without_success(True))


def may_be_rounded(values: Any, targets: Any) -> np.ndarray:
    """Which values of float32 equal their target, or lost nearly all digits to a subtraction."""
    values = np.ascontiguousarray(values, np.float32)
    return (values.view(np.uint32) & _LOW_BITS == 0) | (values == np.float32(targets))


def misses(exact: Any, values: Any, targets: Any, direction: Any) -> Any:
    """Whether `values`, which met `targets` in float32, fall short of them in float64."""
    is_short = direction * (targets - exact) > _FLOAT64_ERROR * np.abs(targets)
    return is_short & (exact != values)


def _single_target(cell: Cell) -> float:
    """NaN where the user gave none, or there are several objectives."""
    is_single = cell.target is not None and not cell.task.problem.space.objective_shape
    return float(np.ravel(cell.target)[0]) if is_single else np.nan


def _values_of_runs(cell: Cell, points: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """The objective in float64 at each run's point."""
    points = points.astype(cell.task.problem.space.x0.dtype)
    parts = []
    for first in range(0, len(points), _RUNS_A_CALL):
        places = np.minimum(np.arange(first, first + _RUNS_A_CALL), len(points) - 1)
        worlds = jax.device_get(_worlds(cell.problem, cell.keys[1], runs[places]))
        parts.append(_in_float64(cell.problem, worlds, points[places]))
    return np.concatenate(parts)[: len(points)]


def _in_float64(problem: Problem, worlds: dict[str, Any], points: Any) -> np.ndarray:
    """The objective at each point, in its own world; NaN where it cannot be evaluated again."""
    unknown = np.full(len(jax.tree.leaves(points)[0]), np.nan)
    if problem.time_varying:
        return unknown
    worlds, points = jax.tree.map(_widened, (worlds, points))
    with jax.enable_x64(True):
        try:
            once, again = np.asarray(_values(as_arrays(retraced(problem)), worlds, points)).T
        except (NotTraceable, TypeError):
            # The objective fixes its own dtypes.
            return unknown
    return np.where(once == again, once, np.nan)


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(float) if array.dtype == np.float32 else array


@JitAfresh
def _worlds(problem: Problem, key: Array, runs: Array) -> dict[str, Any]:
    return jax.vmap(lambda run: driver.first_world(problem, split(key, 1, run)[0]))(runs)


@JitAfresh
def _values(problem: Problem, worlds: dict[str, Any], points: Any) -> Array:
    """Each point's value under two keys, which differ if it has noise."""

    def value(world: dict[str, Any], point: Any, key: Array) -> Array:
        alone = jax.tree.map(lambda array: array[None], point)
        evaluation = problem.replace(**world)(alone, jnp.int32(0), key)
        return (evaluation.values if evaluation.exact is None else evaluation.exact)[0]

    keys = jnp.eye(2, dtype=np.uint32)
    return jax.vmap(jax.vmap(value, (None, None, 0)), (0, 0, None))(worlds, points, keys)
