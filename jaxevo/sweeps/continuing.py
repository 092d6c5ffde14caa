"""Continuing a run, whose population and best value hold only for the problem that it searched."""

import re
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.arrays import take
from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.criteria import Target
from jaxevo.engine.digests import array_digest, digest_of
from jaxevo.engine.driver import Result, Run, Task, start, with_best
from jaxevo.engine.jaxprs import holds_tracers
from jaxevo.engine.population import Population
from jaxevo.engine.space import Space
from jaxevo.engine.threefry import split
from jaxevo.engine.tracing import is_traced, retraced
from jaxevo.engine.user_code import holds_user_code
from jaxevo.errors import UsageError

_UNKNOWN = 0
# Values that are this close are kept, so that a run in parts repeats the whole one.
_ROUNDING = 1e-5
# The range of 16 normal draws is about 3.5 deviations, and a run's luckiest is under 7 away.
_EVALUATIONS = 16
_LUCK = 4


def digests_of(problem: Problem, target: Any) -> np.ndarray:
    """A digest of what is searched, and one of the test of success. Each is 0 if it is unknown."""
    problem = retraced(problem)
    space = problem.space.replace(x0=None, region=None, step=None, domain=None)
    searched = problem.without_measuring().replace(space=space, criterion=None)
    test = problem.criterion if target is None else jax.tree.map(lambda t: 1.0 * t, target)
    return np.array([_digest(searched), _UNKNOWN if test is None else _digest(test)], np.uint32)


def continued(run: Run, task: Task, digests: np.ndarray) -> Run:
    """`run`, ready to go on with `task`, which has `digests`.

    Another problem is refused. Where digests cannot tell, the run's best point does.
    """
    before = np.full_like(digests, _UNKNOWN) if run.digests is None else run.digests
    problem = task.problem
    is_known = not holds_tracers(before) and _UNKNOWN not in (np.asarray(before)[0], digests[0])
    is_changed = np.asarray(before)[0] != digests[0] if is_known else _has_other_form(run, problem)
    if is_changed:
        raise UsageError(
            "This run searched another problem: the function, its data, the bounds, the "
            "constraints or the direction have changed, so its values are out of date. Begin a "
            "new run, for example at x0=run.result.best_x. An objective that changes on purpose "
            "can take the epoch as an argument t."
        )
    _check_algorithm(run, task)
    is_other_test = _differ(before[1], digests[1])
    if isinstance(problem.criterion, Target):
        # A traced target has no digest.
        is_unknown = (before[1] == _UNKNOWN) | (digests[1] == _UNKNOWN)
        is_other_test |= is_unknown & ~_meets(problem.criterion, run.result, run.state.space)
    run = run.replace(digests=None, result=run.result.without_success(is_other_test))
    # A digest does not see the global variables that a user's class reads.
    if problem.time_varying or (is_known and not holds_user_code(problem)):
        return run
    return _up_to_date(problem, run)


def _check_algorithm(run: Run, task: Task) -> None:
    """Another algorithm or setting may go on only if the run's state has all that it needs."""
    needed = jax.eval_shape(start, task, run.key, run.key).state
    pairs = [(part, run.state.memory.get(name)) for name, part in needed.memory.items()]
    for new, old in [(needed.population, run.state.population), *pairs]:
        if jax.tree.map(jnp.shape, new) != jax.tree.map(jnp.shape, old):
            raise UsageError(
                "This run was made by another algorithm, or with another population size. Go on "
                "with the same, or begin a new run, for example at x0=run.result.best_x."
            )


def _meets(target: Target, result: Result, space: Space) -> Array:
    return jnp.all(space.signed(result.best_value) >= space.signed(target.value))


def _has_other_form(run: Run, problem: Problem) -> bool:
    """What shows without numbers: the direction, the shapes, and whether there are constraints."""
    old, new = (jax.tree.map(jnp.shape, space) for space in (run.state.space, problem.space))
    if (old.maximize, old.x0, old.bounds) != (new.maximize, new.x0, new.bounds):
        return True
    state, problem = run.state, problem.replace(**run.world)
    evaluation = jax.eval_shape(Problem.__call__, problem, state.population.x, state.epoch, run.key)
    return (evaluation.violation is None) != (run.result.violation is None)


@JitAfresh
def _up_to_date(problem: Problem, run: Run) -> Run:
    """`run` with its individuals scored again, if its best value no longer holds."""
    state, old = run.state, run.result
    problem = problem.replace(**run.world)
    space = state.space.replace(bounds=problem.space.bounds)
    keys = split(jnp.zeros(2, np.uint32), _EVALUATIONS)
    best_x = old.best_x if space.objective_shape else jax.tree.map(lambda a: a[None], old.best_x)
    if jax.eval_shape(Problem.__call__, problem, best_x, state.epoch, keys[0]).x is not None:
        # Such an evaluation improves its points, and so never gives the same value twice.
        return run

    def scored(population: Population, key: Array) -> Population:
        population = population.replace(x=space.confined(population.x))
        return population.scored(problem(population.x, state.epoch, key), space)

    blank = old.replace(
        best_value=jnp.full_like(old.best_value, np.nan),
        best_score=jnp.full_like(old.best_score, -np.inf),
        violation=None if old.violation is None else jnp.full_like(old.violation, np.inf),
    )
    best = Population.unscored(best_x, space)
    samples = lax.map(lambda key: with_best(blank, scored(best, key), space), keys)
    holds = _is_among(old.best_value, samples.best_value)
    if old.violation is not None:
        holds &= _is_among(old.violation, samples.violation)
    is_stale = jnp.any(old.best_score > -np.inf) & ~holds

    def renewed() -> tuple[Population, Result]:
        population = scored(state.population, keys[0])
        result = with_best(take(samples, jnp.int32(0)), population, space)
        if isinstance(problem.criterion, Target):
            result = result.without_success(~problem.criterion(scored(best, keys[0]), state))
        return population, result

    population, result = lax.cond(is_stale, renewed, lambda: (state.population, old))
    return run.replace(state=state.replace(population=population, space=space), result=result)


def _is_among(value: Array, samples: Array) -> Array:
    """Whether rounding, or a lucky draw of the samples' noise, could give `value`."""
    noise = jnp.nan_to_num(jnp.nanmax(samples, axis=0) - jnp.nanmin(samples, axis=0), posinf=0)
    is_close = jnp.isclose(samples, value[None], _ROUNDING, _LUCK * noise[None], equal_nan=True)
    return is_close.any(axis=0).all()


def _differ(before: Any, now: Any) -> Any:
    return (before != now) & (before != _UNKNOWN) & (now != _UNKNOWN)


def _digest(tree: Any) -> int:
    if holds_tracers(tree):
        return _UNKNOWN
    nodes, structure = jax.tree.flatten(tree, is_traced)
    # A callback may keep a count or a log, which is no change of the problem.
    if any(is_traced(node) and node.computation.callbacks for node in nodes):
        return _UNKNOWN
    parts = [n.fingerprint if is_traced(n) else array_digest(as_arrays(n)) for n in nodes]
    return int(digest_of(re.sub(r" at 0x\w+", "", str(structure)), parts)[:8], 16)
