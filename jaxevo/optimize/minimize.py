"""`minimize`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
from scipy.optimize import OptimizeResult

from jaxevo.checks import flag, real_number, whole_number
from jaxevo.engine.contracts import Problem
from jaxevo.engine.cores import in_float64_on_cpu
from jaxevo.engine.threads import interruptible
from jaxevo.engine.threefry import seed_key
from jaxevo.errors import UsageError
from jaxevo.optimize.evolving import evolve, evolve_compiled
from jaxevo.optimize.objective import JaxObjective, Objective, PythonObjective
from jaxevo.optimize.portfolio import Portfolio
from jaxevo.optimize.precision import in_best_precision, misses_in_float64
from jaxevo.problems.conditions import inequalities
from jaxevo.problems.functions import from_function, own_arguments
from jaxevo.problems.pytrees import flattened
from jaxevo.problems.spaces import dimension, user_space
from jaxevo.sweeps.builders import make_algorithm

_BUDGET_A_COORDINATE, _LARGEST_DEFAULT_BUDGET = 2000, 200_000


def minimize(
    fun: Callable[..., Any],
    x0: Any = None,
    args: Any = (),
    *,
    bounds: Any = None,
    budget: int | None = None,
    seed: int = 0,
    algorithm: Any = None,
    constraints: Any = None,
    target: float | None = None,
    dim: int | None = None,
    maximize: bool = False,
    jit: bool = True,
    **settings: Any,
) -> OptimizeResult:
    """The global minimum of `fun`, as far as `budget` evaluations find it.

    It computes in float64, unless `x0` is a NumPy array of float32 or `fun` needs float32.

    Args:
        fun: Takes one solution and returns a number. NaN counts as the worst value.
        x0: The start: a vector, or any pytree of arrays. It is optional with finite `bounds`.
        args: Further arguments of `fun`: a tuple of them, or else the only one.
        bounds: As in SciPy; a single (low, high) applies to every coordinate. No point outside
            them is evaluated.
        budget: The number of evaluations; by default 2000 for each coordinate, up to 200,000.
        seed: Of the random numbers.
        algorithm: A name or an `Algorithm`, in place of the default portfolio.
        constraints: A function, or several, that must be at most 0; or SciPy's inequalities.
        target: A value at which to stop early.
        dim: The number of coordinates, where neither `x0` nor `bounds` shows it.
        maximize: Whether to look for the maximum instead.
        jit: False for a plain Python function, which then gets float64 NumPy arrays.
        **settings: Those of `algorithm`.

    Returns:
        SciPy's result, with `x`, `fun`, `nfev`, `success` and `message`; `njev`, how many of the
        evaluations gave a gradient too; and `maxcv`, by how much `x` breaks the constraints.

    >>> def loss(x):
    ...     return abs(x[0] - 1) + (x[1] + 2) ** 2
    >>> result = minimize(loss, dim=2, bounds=(-5, 5), jit=False)
    >>> result.x.round(4), result.nfev
    (array([ 1., -2.]), 4000)
    """
    if not callable(fun) or callable(bounds):
        raise UsageError("minimize takes a function and fixed bounds. For anything else use sweep.")
    args = args if isinstance(args, tuple) else (args,)
    function = (lambda x: fun(x, *args)) if args else fun
    bounds, constraints = (list(s) if isinstance(s, Iterator) else s for s in (bounds, constraints))
    start, restore = flattened(x0)
    if start is not None and dimension(dim, start, bounds, None) is None:
        # As in SciPy, a number alone is a vector of one.
        dim = 1
    key, target = seed_key(seed), None if target is None else real_number("target", target)
    with in_float64_on_cpu():
        space = user_space(dim, start, bounds, flag("maximize", maximize))
    default = min(_BUDGET_A_COORDINATE * space.x0.size, _LARGEST_DEFAULT_BUDGET)
    budget = whole_number("budget", default if budget is None else budget)
    if algorithm is None and space.x0.dtype == bool:
        algorithm = "annealing"
    if algorithm is None and settings:
        raise UsageError(
            f"minimize takes no {', '.join(settings)}, unless as a setting of an algorithm=."
        )
    method = None if algorithm is None else make_algorithm(algorithm, settings)

    def search(objective: Objective) -> None:
        with objective.stage(budget):
            if method is None:
                Portfolio(objective, int(seed)).search()
            elif isinstance(objective, JaxObjective):
                evolve_compiled(objective, method, key, target)
            else:
                evolve(objective, method, space, key)

    def build() -> Problem:
        return from_function(function, dim, x0, bounds, maximize, constraints)

    objective: Objective
    is_only_rounded = False
    if flag("jit", jit):
        is_noisy = "key" in own_arguments(function)
        problem, x64 = in_best_precision(build, x0, is_noisy)
        if problem.time_varying:
            raise UsageError(
                "An objective that changes with time has no one minimum. Use sweep, or args=."
            )
        with jax.enable_x64(x64):
            objective = JaxObjective(problem, key, budget, target)
            interruptible(lambda: search(objective))
        if target is not None and objective.reached_target and not (x64 or is_noisy):
            is_only_rounded = misses_in_float64(build, objective, target)
    else:
        objective = PythonObjective(
            function, inequalities(constraints), restore, space, budget, target
        )
        search(objective)

    success, message = _verdict(objective, target, is_only_rounded)
    return OptimizeResult(
        x=restore(objective.best_x),
        fun=objective.sign * objective.best_loss if objective.best_loss < math.inf else math.nan,
        nfev=objective.count,
        njev=objective.gradients,
        maxcv=objective.best_violation,
        success=success,
        message=message + _precision_note(objective),
    )


def _verdict(objective: Objective, target: float | None, is_only_rounded: bool) -> tuple[bool, str]:
    if objective.best_loss == math.inf:
        return False, "No finite value was found: the objective was NaN or infinite at every point."
    if objective.best_violation > 0:
        return False, "No point met the constraints; x breaks them least."
    if target is None:
        return True, "The budget is spent."
    if is_only_rounded:
        return False, "Only rounding reached the target: in float64 the value at x misses it."
    return (
        objective.reached_target,
        "The target is reached."
        if objective.reached_target
        else "The budget is spent short of the target.",
    )


def _precision_note(objective: Objective) -> str:
    if not objective.is_float32 or objective.best_loss == math.inf:
        return ""
    if objective.best_loss == 0:
        return " The objective computes in float32, which holds about seven digits."
    return (
        " The objective computes in float32, which cannot tell values apart that differ from this "
        f"one by less than about {objective.resolution * abs(objective.best_loss):.1g}."
    )
