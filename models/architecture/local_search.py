"""The paper's local searches, on a whole generation of chromosomes at once."""

from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.algorithms import esss, salomon
from jaxevo.algorithms.gradient_estimates import GradientSearch
from jaxevo.engine import driver
from jaxevo.engine.backend import on_cpu
from jaxevo.engine.contracts import Algorithm, as_arrays
from jaxevo.engine.cores import on_every_core, worker_count
from jaxevo.engine.loops import compiled
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Box, Space
from jaxevo.engine.threefry import as_key, split
from jaxevo.models.networks import Network
from jaxevo.models.training.problem import WeightProblem, mean_squared_errors
from jaxevo.models.training.windows import Windows
from jaxevo.operators.recombination import Recombination

# Salomon's step is the length of a whole vector, and the genetic one that of each weight.
_FIRST_STEPS, _GENETIC_COOLING = {"salomon": 0.5, "genetic": 0.15}, 0.05
_CPU_SHARE = 8


def _genetic(pop_size: int) -> Algorithm:
    plain = esss(pop_size=pop_size, selection="tournament", tournament_size=3, elitism=1)
    return plain.replace(
        start="point", recombination=Recombination("intermediate"), adaptation=_cooled
    )


def _cooled(state: Any) -> Any:
    return state.replace(
        sigma_gain=1 / (1 + _GENETIC_COOLING * state.epoch.astype(state.sigma_gain.dtype))
    )


LOCAL_SEARCHES = {"salomon": lambda size: salomon(pop_size=size), "genetic": _genetic}


def search_locally(
    host: Network,
    windows: Windows,
    limits: Box,
    name: str,
    candidates: int,
    iterations: int,
    genes: np.ndarray,
    active: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best weights and their error, after `iterations` of so many `candidates`.

    Only `active` weights move; the others count as zero.
    """
    space = Space(np.zeros(host.size), bounds=limits)
    fixed = jax.device_put(
        as_arrays((LOCAL_SEARCHES[name](candidates), WeightProblem(space, None, windows, host)))
    )
    keys = np.asarray(split(as_key(seed), len(genes)))
    size = min(_CPU_SHARE, -(-len(genes) // worker_count())) if on_cpu() else len(genes)
    rows = np.resize(np.arange(len(genes)), (-(-len(genes) // size), size))
    starts, steps = as_arrays((genes * active, _FIRST_STEPS[name] * active))
    found = on_every_core(
        lambda r: _search_all(*fixed, iterations, starts[r], steps[r], keys[r]), rows
    )
    weights, errors = (np.concatenate(parts)[: len(genes)] for parts in zip(*found, strict=True))
    return weights, errors


@compiled()
def _search_all(
    algorithm: Algorithm, problem: WeightProblem, iterations: Array, *rows: Array
) -> Any:
    def one(start: Array, step: Array, key: Array) -> tuple[Array, Array]:
        own = problem.replace(space=problem.space.replace(x0=start, step=step))
        task = driver.Task.of(algorithm, own, epochs=2 * iterations + 1)

        def iteration(_: Array, run: driver.Run) -> driver.Run:
            return driver.step(
                task, trial_steps(run) if isinstance(algorithm, GradientSearch) else run
            )

        def trial_steps(run: driver.Run) -> driver.Run:
            # Every other epoch of Salomon's search holds only two points.
            x, run = driver.ask(task, run)
            errors = mean_squared_errors(own.network, x[:2], own.windows)
            return driver.tell(
                task, run, Evaluation(jnp.pad(errors, (0, len(x) - 2), constant_values=np.inf))
            )

        run = lax.fori_loop(0, iterations, iteration, driver.start(task, key, key))
        result = (trial_steps(run) if isinstance(algorithm, GradientSearch) else run).result
        return result.best_x, result.best_value

    return lax.map(lambda row: one(*row), rows) if on_cpu() else jax.vmap(one)(*rows)
