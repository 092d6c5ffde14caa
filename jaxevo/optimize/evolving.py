"""Running an algorithm of the engine on the objective of `minimize`."""

import jax
import numpy as np

from jaxevo.engine import driver
from jaxevo.engine.contracts import Algorithm
from jaxevo.engine.loops import without_deadlocks
from jaxevo.engine.single_run import finished
from jaxevo.engine.space import Space
from jaxevo.optimize.objective import JaxObjective, Objective, violation_of
from jaxevo.optimize.optimizer import Optimizer

_ask = jax.jit(without_deadlocks(driver.ask))


def evolve(
    objective: Objective,
    algorithm: Algorithm,
    space: Space,
    key: np.ndarray,
    until_converged: bool = False,
) -> None:
    """Asks and tells until the objective raises `Spent`, or `until_converged`."""
    optimizer = Optimizer.in_space(
        algorithm, space.replace(maximize=False), objective.constrained, key
    )
    while not (until_converged and optimizer.has_converged):
        losses, constraints = objective(optimizer.ask())
        optimizer.tell(losses, violation_of(constraints) if objective.constrained else None)


def evolve_compiled(
    objective: JaxObjective, algorithm: Algorithm, key: np.ndarray, target: float | None
) -> None:
    """The whole budget in the compiled driver; the host evaluates what fits of the last epoch."""
    task = driver.Task.of(algorithm, objective.problem, budget=objective.budget, target=target)
    current = finished(task, key)
    result = jax.device_get(current.result)
    objective.count = int(result.evaluations)
    if result.best_score > -np.inf:
        objective.offer(result.best_x, objective.sign * result.best_value, result.violation or 0)
    if objective.left:
        objective(np.asarray(_ask(task, current)[0]))
