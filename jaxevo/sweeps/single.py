"""One run, described as a sweep's cell is."""

from typing import Any

import numpy as np
from jax import Array

from jaxevo.checks import whole_number
from jaxevo.engine.driver import Run, Task
from jaxevo.engine.measures import Measures
from jaxevo.engine.single_run import finished
from jaxevo.engine.space import Number
from jaxevo.engine.tracing import Snapshot
from jaxevo.errors import UsageError, unknown_name
from jaxevo.operators.shaping import check_selection
from jaxevo.sweeps.builders import Builder, algorithm_builder, problem_builder
from jaxevo.sweeps.continuing import continued, digests_of
from jaxevo.sweeps.grid import DEFAULTS
from jaxevo.sweeps.successes import confirmed_run


def run(
    algorithm: Any,
    problem: Any,
    key: Array | np.ndarray | int | Run,
    *,
    epochs: Number | None = None,
    budget: Number | None = None,
    target: Number | None = None,
    early_stop: Number = True,
    measures: Measures | None = None,
    **settings: Any,
) -> Run:
    """One run, as a pure function that works under `jit` and `vmap`.

    Args:
        algorithm: A name, an `Algorithm`, or a function that makes one.
        problem: A name, a `Problem`, or a JAX function of one point with `x0` or `bounds`.
        key: A JAX key or a seed; or an earlier `Run`, to continue it on the same problem.
        epochs: The last epoch; 3000 unless there is a budget. The initial population is epoch 0.
        budget: The most evaluations. An epoch that would exceed it is not begun.
        target: An objective value that counts as success, in place of the problem's criterion.
        early_stop: Whether success ends the run.
        measures: Quality measures to gather along the run.
        **settings: Those of the algorithm and of the problem, as in `sweep`, each with one value.

    Returns:
        The `Run` at its end. Its `result` has `best_value`, `best_x`, `success` and the counts.

    >>> int(run("de", "ackley", 0, dim=3, pop_size=10, epochs=4).result.evaluations)
    50
    """
    of_algorithm = algorithm_builder(algorithm)
    of_problem = problem_builder(problem)
    known = of_algorithm.takes | of_problem.takes
    for name in settings.keys() - known:
        raise unknown_name("setting", name, known)
    for name in settings.keys() & of_algorithm.takes & of_problem.takes:
        raise UsageError(f"{name} is a setting of both the algorithm and the problem.")
    if epochs is None and budget is None:
        epochs = DEFAULTS["epochs"]
    with Snapshot.current().held():
        algorithm = _made(of_algorithm, settings)
        problem = _made(of_problem, settings)
        digests = digests_of(problem, target)
        task = Task.of(
            algorithm,
            problem,
            epochs=_limit("epochs", epochs, 0),
            budget=_limit("budget", budget, 1),
            target=target,
            early_stop=early_stop,
            measures=measures,
        )
        ended = finished(task, continued(key, task, digests) if isinstance(key, Run) else key)
        ended = confirmed_run(ended, problem, target)
    check_selection(algorithm, ended.result)
    return ended.replace(digests=digests)


def _limit(name: str, value: Any, least: int) -> Any:
    """A JAX array may be traced, so it cannot be checked."""
    return value if value is None or isinstance(value, Array) else whole_number(name, value, least)


def _made(builder: Builder, settings: dict[str, Any]) -> Any:
    return builder.make(**{name: settings[name] for name in settings.keys() & builder.takes})
