"""Genetic programming of an observer's gain, or of its Q and R (Obuchowicz 2003, 6.5 and 6.7)."""

import functools
import itertools
from typing import Any

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.algorithms.genetic import gp
from jaxevo.checks import whole_number
from jaxevo.engine import driver
from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.cores import on_every_core
from jaxevo.engine.loops import compiled
from jaxevo.engine.threads import awaited
from jaxevo.engine.tracing import Snapshot
from jaxevo.errors import UsageError, look_up
from jaxevo.fdi.observers.criteria import LOST, DesignProblem
from jaxevo.fdi.observers.gains import GainObserver, fixed_gain
from jaxevo.fdi.observers.kalman import EKF, EUIO, ekf
from jaxevo.fdi.observers.observer import Trees
from jaxevo.fdi.observers.system import as_system
from jaxevo.fdi.observers.trials import Trials
from jaxevo.progress import progress_bar
from jaxevo.trees import Grammar, TreeMutation
from jaxevo.trees.variation import GainMutation

_ISLANDS, _ROUNDS, _NODES = 4, 4, 15


def design_gain(
    system: Any, runs: Trials, criterion: str = "rms", functions: Any = "+ - * /", **amounts: Any
) -> GainObserver:
    """An observer in which each entry of the gain is an evolved function (eq. 6.15).

    Args:
        system: A `System`, or a simulated plant.
        runs: What `trials` gave. A hundred or more keep it from fitting their luck.
        criterion: "rms" or "log" of the state's error.
        functions: Names, and JAX functions of your own.
        amounts: `generations`, `pop_size`, `seed` and `progress`.
    """
    system = as_system(system)
    observer = fixed_gain(
        system, np.zeros((system.states, system.outputs)), runs.guess.mean(axis=0)
    )
    unit = np.abs(runs.x).mean(axis=(0, 1))[:, None] / (np.abs(runs.y).mean(axis=(0, 1)) + 1e-300)

    def constants(random: np.random.Generator) -> list[Any]:
        sizes = unit * 10 ** random.uniform(-2, 0) * random.standard_normal(unit.shape)
        return [(size, None) for size in sizes.ravel().tolist()]

    return _evolved(observer, runs, criterion, functions, constants, **amounts)


def design_covariances(
    observer: EKF | EUIO,
    runs: Trials,
    criterion: str = "log",
    functions: Any = "+ * /",
    **amounts: Any,
) -> Any:
    """`observer` with Q = q(e)^2 I and R = r(e)^2 I for evolved q and r (eq. 6.38).

    `criterion` may also be the book's, "residual". It rewards a large P, whatever the error.
    The other arguments are those of `design_gain`.
    """
    if not isinstance(observer, EKF | EUIO):
        raise UsageError("Only an EKF or an unknown input observer has a Q and an R.")
    norm, grammar = observer.system.outputs, Grammar.of(1, functions)
    bare = observer.replace(q=0 * observer.q, r=0 * observer.r, q_growth=0.0, r_growth=0.0)
    units = [np.sqrt(np.mean(np.diag(own)) or 1e-6) for own in (observer.q, observer.r)]

    def growing(random: np.random.Generator) -> list[Any]:
        """Like eq. 6.37."""
        trees = [(unit * 10 ** random.uniform(-7, 2), None) for unit in units]
        slopes = [(10 ** random.uniform(-2, 3), norm) for _ in trees]
        return (
            [("+", *pair) for pair in zip(trees, slopes, strict=True)]
            if grammar.code("+")
            else trees
        )

    return _evolved(bare, runs, criterion, functions, growing, sees_inputs=False, **amounts)


def tune_ekf(system: Any, runs: Trials, criterion: str = "rms") -> EKF:
    """The EKF whose multiples of I for Q and P0 do best on the trials, where R is I."""
    look_up("criterion", criterion, dict.fromkeys(("rms", "log")))
    system = as_system(system)
    first = ekf(system, 1, 1, 1, runs.guess.mean(axis=0))
    unit = np.mean(runs.x**2) / np.mean(runs.y**2) * first.q
    ceiling = LOST * np.linalg.norm(runs.guess - runs.x[:, 0], axis=1).max()

    def tuned(powers: Any) -> EKF:
        return first.replace(q=10.0 ** powers[0] * unit, p0=10.0 ** powers[1] * unit)

    def cost(powers: Any) -> float:
        errors = runs.errors(tuned(powers))
        return np.mean(np.log(errors) if criterion == "log" else np.minimum(errors, ceiling) ** 2)

    best = np.zeros(2)
    with Snapshot().held():
        for reach, step in ((9, 1.5), (1.5, 0.5), (0.375, 0.125)):
            offsets = np.arange(-reach, reach + step / 2, step)
            best = min(best + np.array(list(itertools.product(offsets, offsets))), key=cost)
    return tuned(best)


def _evolved(
    observer: Any,
    runs: Trials,
    criterion: str,
    functions: Any,
    first: Any,
    sees_inputs: bool = True,
    generations: int = 32,
    pop_size: int = 128,
    seed: int = 0,
    progress: bool | None = None,
) -> Any:
    """Islands that start from `first(random)`. Each meets a part of the trials.

    After each round their best are judged on all, since luck on a few starts counts for much.
    """
    system, generations = observer.system, whole_number("generations", generations)
    if runs.x.shape[2] != system.states or runs.y.shape[2] != system.outputs:
        raise UsageError(
            "The trials are those of a system with other numbers of states or outputs."
        )
    random, count = np.random.default_rng(whole_number("seed", seed, 0)), len(observer.tree_names)
    grammar = Grammar.of(len(observer.variable_names), functions, trees=count, nodes=_NODES)
    grammar.odds[:, grammar.constant - system.inputs : grammar.constant] = sees_inputs
    algorithm = gp(
        pop_size=pop_size, crossover_rate=0.3 / count**0.5, elitism=max(pop_size // 8, 1)
    )
    algorithm = algorithm.replace(mutation=(TreeMutation(0.5 / count**0.5), GainMutation()))
    seeds = np.array(
        [[grammar.written(*first(random)) for _ in range(pop_size)] for _ in range(_ISLANDS)]
    )

    with jax.enable_x64(True), progress_bar(generations * _ISLANDS, progress, "Observers") as move:
        problem = DesignProblem.of(observer, runs, grammar, criterion)
        parts = [problem.on_part(i, _ISLANDS) for i in range(_ISLANDS)]

        def island(job: tuple[DesignProblem, np.ndarray, np.ndarray, int]) -> Any:
            own, seeds, key, epochs = job
            own = own.replace(space=own.space.replace(seeds=seeds))
            task = jax.device_put(driver.Task.of(algorithm, own, generations))
            run = _start(task, key, key)
            for _ in range(epochs):
                run = awaited(_step(task, run))
                move(1)
            x, scores = jax.device_get((run.state.population.x, run.state.population.score))
            return x[np.argsort(-scores)[: -(-pop_size // _ISLANDS)]]

        best = seeds[0, :0]
        for epochs in map(len, np.array_split(range(generations), min(_ROUNDS, generations))):
            keys = random.integers(2**32, size=(_ISLANDS, 2), dtype=np.uint32)
            found = on_every_core(island, zip(parts, seeds, keys, [epochs] * _ISLANDS, strict=True))
            x = np.concatenate([best[:1], *found])[:pop_size]
            judged = on_every_core(lambda job: _values(*job), [(part, x) for part in parts])
            values = np.mean(list(judged), axis=0)
            best = x[np.argsort(values)]
            seeds = np.stack(
                [np.resize(best[: -(-pop_size // _ISLANDS)], seeds.shape[1:])] * _ISLANDS
            )
    if not np.isfinite(values).any():
        raise UsageError("No observer stayed finite on the trials. Start nearer the true state.")
    return observer.replace(trees=Trees(grammar, best[0]))


@functools.partial(JitAfresh, jit=compiled())
def _values(problem: DesignProblem, x: Array) -> Array:
    return problem.evaluate(x, jnp.int32(0), jnp.zeros(2, np.uint32)).values


_start, _step = compiled()(driver.start), compiled()(driver.step)
