"""Training by any algorithm of the engine."""

from typing import Any

import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.algorithms import esss_fdm
from jaxevo.engine import driver
from jaxevo.engine.contracts import Algorithm
from jaxevo.engine.cores import on_every_core
from jaxevo.engine.driver import Task
from jaxevo.engine.loops import compiled
from jaxevo.engine.threefry import seed_key
from jaxevo.models.networks.network import Network
from jaxevo.models.training.problem import WeightProblem, mean_squared_errors
from jaxevo.models.training.windows import Windows

EXPLORER = esss_fdm(pop_size=32, selection="tournament", tournament_size=4)


def evolve(
    network: Network,
    windows: Windows,
    weights: np.ndarray,
    steps: Any,
    algorithm: Algorithm,
    epochs: int,
    random: np.random.Generator,
    batch: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """One run from each row of `weights`: its result, and the least error of each epoch.

    `steps` is the default mutation step, which broadcasts against `weights`.
    """

    def run(start: tuple[np.ndarray, np.ndarray, int]) -> tuple[Array, Array]:
        problem = WeightProblem.around(network, windows, start[0], start[1], batch)
        return _run(epochs, Task.of(algorithm, problem, epochs), seed_key(start[2]))

    seeds = random.integers(2**31, size=len(weights)).tolist()
    starts = zip(weights, np.broadcast_to(steps, weights.shape), seeds, strict=True)
    best, history = zip(*on_every_core(run, starts), strict=True)
    return np.stack(best), np.stack(history)


@compiled(0)
def _run(epochs: int, task: Task, key: Array) -> tuple[Array, Array]:
    def epoch(run: driver.Run, _: None) -> tuple[driver.Run, Array]:
        run = driver.step(task, run)
        return run, -jnp.max(run.state.population.score)

    run, history = lax.scan(epoch, driver.start(task, key, key), None, epochs)
    problem = task.problem
    assert isinstance(problem, WeightProblem)
    if problem.batch is None:
        return run.result.best_x, history
    # The best on one batch was lucky. The last population has seen them all.
    x = run.state.population.x
    errors = mean_squared_errors(problem.network, x, problem.windows)
    return x[jnp.argmin(jnp.nan_to_num(errors, nan=np.inf))], history
