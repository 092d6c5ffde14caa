"""The one loop: ask, evaluate, tell, keep the best, count, and stop."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import LARGEST_COUNT
from jaxevo.engine import caches, pareto
from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.arrays import choose, computed_once, repeat, take, when_any
from jaxevo.engine.contracts import Algorithm, Problem, as_arrays
from jaxevo.engine.criteria import Target
from jaxevo.engine.measures import Measures, Moment
from jaxevo.engine.ordering import exceeds
from jaxevo.engine.population import Evaluation, Population, State
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import Number, PyTree, Space
from jaxevo.engine.threefry import as_key, split
from jaxevo.engine.tracing import Ignored, Snapshot, Traced, is_traced, retraced, trace_once
from jaxevo.engine.user_code import holds_user_code
from jaxevo.errors import UsageError

NEVER = -1
_BEFORE_EPOCHS = -1


class Stages(NamedTuple):
    """The steps of a run that involves a user's class or operator, as they were just traced."""

    start: Traced
    ask: Traced
    evaluate: Traced
    tell: Traced


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class Task:
    """Everything that defines a run, except its key. `of` makes one.

    With `stages`, those decide its program, and not the identity of its functions and classes.
    """

    algorithm: Algorithm
    problem: Problem
    epochs: Number
    budget: Number
    early_stop: Number
    measures: Measures | None = None
    stages: Stages | None = None

    @classmethod
    def of(
        cls,
        algorithm: Algorithm,
        problem: Problem,
        epochs: Number | None = None,
        budget: Number | None = None,
        target: Number | None = None,
        early_stop: Number = True,
        measures: Measures | None = None,
    ) -> Self:
        """A task with all defaults settled and users' code traced, in JAX's current precision."""
        if epochs is None and budget is None:
            raise UsageError("A run needs a limit: give epochs= or budget=.")
        algorithm = algorithm.suited_to(problem.space)
        criterion = problem.criterion if target is None else Target.of(target, problem.space)
        if criterion is not None:
            problem = problem.replace(criterion=criterion.suited_to(algorithm))
        epochs, budget = (LARGEST_COUNT if limit is None else limit for limit in (epochs, budget))
        with Snapshot.current().held():
            task = cls(algorithm, problem, epochs, budget, early_stop, measures)
            task = as_arrays(retraced(task))
            if holds_user_code(task):
                task = task._staged()
        caches.admit_call(cls, task)
        return task

    def _staged(self) -> Self:
        key = np.zeros(2, np.uint32)
        starting = trace_once(start, self, key, key)
        asking = trace_once(ask, self, starting.output)
        evaluating = trace_once(_evaluate, self, *asking.output)
        telling = trace_once(tell, self, *evaluating.output)
        return dataclasses.replace(self, stages=Stages(starting, asking, evaluating, telling))

    def with_constants_embedded(self) -> Self:
        """With the arrays that users' code closes over compiled in, and so rounded otherwise."""

        def embedded(tree: Any) -> Any:
            return jax.tree.map(
                lambda node: node.embedded() if is_traced(node) else node, tree, is_leaf=is_traced
            )

        task = type(self)(*embedded(self.parts))
        return task if self.stages is None else embedded(task._staged())

    def replace(self, **changes: Any) -> Self:
        task = dataclasses.replace(self, stages=None, **changes)
        return task if self.stages is None else as_arrays(task)._staged()

    @property
    def parts(self) -> tuple[Any, ...]:
        """The fields, without the stages."""
        return (
            self.algorithm,
            self.problem,
            self.epochs,
            self.budget,
            self.early_stop,
            self.measures,
        )

    def tree_flatten(self) -> tuple[Sequence[Any], Ignored | None]:
        if self.stages is None:
            return self.parts, None
        nodes, structure = jax.tree.flatten(self.parts, is_traced)
        return (nodes, self.stages), Ignored(structure)

    @classmethod
    def tree_unflatten(cls, structure: Ignored | None, children: Sequence[Any]) -> Self:
        if structure is None:
            return cls(*children)
        nodes, stages = children
        return dataclasses.replace(cls(*structure.value.unflatten(nodes)), stages=stages)


class Result(struct.PyTreeNode):
    """What a run has found so far. With several objectives, the best is kept for each.

    Attributes:
        best_value: The best objective value; NaN if no value was usable.
        best_x: The solution that gave it.
        best_score: That value as selection saw it: signed, and with its noise.
        epochs_run: The last epoch evaluated. The initial population is epoch 0.
        evaluations: How many solutions were evaluated.
        invalid: How many of them gave NaN, or an infinity on the bad side.
        success_epoch: The first epoch that met the criterion, or -1.
        success_evaluations: `evaluations` at the end of that epoch, or -1.
        violation: Under constraints, by how much `best_x` breaks them.
        reported: The measures, and what the algorithm and the problem report, by name. With
            several objectives, the last population's `front_value`, `front_x` and `hypervolume`.
    """

    best_value: Array
    best_x: PyTree
    best_score: Array
    epochs_run: Array
    evaluations: Array
    invalid: Array
    success_epoch: Array
    success_evaluations: Array
    violation: Array | None
    reported: dict[str, Array]

    @property
    def success(self) -> Array:
        return self.success_epoch != NEVER

    def without_success(self, where: Number) -> Self:
        return self.replace(
            success_epoch=jnp.where(where, NEVER, self.success_epoch),
            success_evaluations=jnp.where(where, NEVER, self.success_evaluations),
        )


class Run(struct.PyTreeNode):
    """A run between two epochs.

    Attributes:
        world: The fields of the problem that are this run's own.
        digests: Of the problem and of the test of success, where `jaxevo.run` made it.
    """

    key: Array
    state: State
    result: Result
    done: Array
    world: dict[str, Any]
    weights: dict[str, Array]
    digests: Array | None = None


def start(task: Task, key: Array, world_key: Array) -> Run:
    """A run before its first epoch. `world_key` draws its instance of the problem."""
    if task.stages:
        return task.stages.start(task.parts, as_key(key), as_key(world_key))
    space = task.problem.space
    world = first_world(task.problem, world_key)
    problem = task.problem.replace(**world)
    state = task.algorithm.init(space, split(key, 1, _BEFORE_EPOCHS)[0])

    # A loop needs this problem's optional columns in the population from the start.
    shapes = jax.eval_shape(Problem.__call__, problem, state.population.x, state.epoch, key)
    shapes = shapes.replace(x=None)
    blank = jax.tree.map(lambda leaf: jnp.full(leaf.shape, np.nan, float_dtype()), shapes)
    state = state.replace(population=state.population.scored(blank, space))

    def missing(x: Array) -> Array:
        fill = np.nan if jnp.issubdtype(x.dtype, jnp.floating) else 0
        return jnp.full(space.objective_shape + x.shape[1:], fill, x.dtype)

    def filled(value: float) -> Array:
        return jnp.full(space.objective_shape, value, float_dtype())

    never, zero = jnp.int32(NEVER), jnp.int32(0)
    names = () if task.measures is None else task.measures.names
    drawn = {"optimum_x": world["optimum"]} if "optimum" in world else {}
    result = Result(
        best_value=filled(np.nan),
        best_x=jax.tree.map(missing, state.population.x),
        best_score=filled(-np.inf),
        epochs_run=never,
        evaluations=zero,
        invalid=zero,
        success_epoch=never,
        success_evaluations=never,
        violation=None if blank.violation is None else filled(np.inf),
        reported=task.algorithm.report(state) | drawn | dict.fromkeys(names, filled(np.nan)),
    )
    if space.objective_shape:
        front = jax.eval_shape(_front, problem, state.population)
        unknown = {name: jnp.full(a.shape, np.nan, a.dtype) for name, a in front.items()}
        result = result.replace(reported=result.reported | unknown)
    return Run(
        key, state, result, is_done(task, state, result), world, dict.fromkeys(names, filled(0))
    )


def step(task: Task, current: Run) -> Run:
    """One epoch. Once a run is done its result stands still; its state need not."""
    return tell(task, *_evaluate(task, *ask(task, current)))


def _evaluate(task: Task, x: PyTree, current: Run) -> tuple[Run, Evaluation]:
    if task.stages:
        return task.stages.evaluate(task.parts, x, current)
    state, problem = current.state, task.problem.replace(**current.world)
    *_, newborn_key, parents_key = _keys(current)
    if _scores_parents_again(task):
        parents = state.population.replace(x=state.space.confined(state.population.x))
        again = parents.scored(problem(parents.x, state.epoch, parents_key), state.space)
        current = current.replace(
            state=state.replace(population=choose(state.epoch > 0, again, parents))
        )
    return current, problem(x, state.epoch, newborn_key)


def ask(task: Task, current: Run) -> tuple[PyTree, Run]:
    """The first half of an epoch: the solutions to evaluate."""
    if task.stages:
        return task.stages.ask(task.parts, current)
    problem, state = task.problem.replace(**current.world), current.state
    if problem.bounds_at is not None:
        state = state.replace(space=state.space.replace(bounds=problem.bounds_at(state.epoch)))
    x, state = task.algorithm.ask(state, _keys(current)[0])
    return x, current.replace(state=state, world=current.world | problem.advance(state.epoch))


def tell(task: Task, current: Run, evaluation: Evaluation) -> Run:
    """The second half of an epoch."""
    if task.stages:
        return task.stages.tell(task.parts, current, evaluation)
    problem, asked, weights = task.problem.replace(**current.world), current.state, current.weights
    newborn = asked.asked().scored(evaluation, asked.space)
    state = task.algorithm.tell(asked, evaluation, _keys(current)[1])

    result = with_best(current.result, newborn, state.space).replace(
        epochs_run=asked.epoch,
        evaluations=(current.result.evaluations + _cost(task, asked)).astype(np.int32),
        invalid=current.result.invalid + newborn.count - jnp.sum(newborn.valid, dtype=np.int32),
        reported=current.result.reported | task.algorithm.report(state),
    )
    if problem.criterion is not None:
        is_first = computed_once(problem.criterion(newborn, state)) & ~result.success
        result = result.replace(
            success_epoch=jnp.where(is_first, asked.epoch, result.success_epoch),
            success_evaluations=jnp.where(is_first, result.evaluations, result.success_evaluations),
        )
    if task.measures is not None:
        moment = Moment(
            problem, asked.epoch, newborn, state.population, result.best_value, result.best_x
        )
        means, weights = task.measures.updated(result.reported, weights, moment)
        result = result.replace(reported=result.reported | means)
    result = choose(current.done, current.result, result)
    done = current.done | is_done(task, state, result)
    if state.space.objective_shape:
        front = partial(_front, problem, state.population)
        old = {name: result.reported[name] for name in jax.eval_shape(front)}
        new = when_any(done & ~current.done, front, old)
        result = result.replace(reported=result.reported | new)
    return current.replace(state=state, result=result, done=done, weights=weights)


def _front(problem: Problem, population: Population) -> dict[str, Array]:
    """The feasible individuals that none dominates, with NaN in the other rows."""
    is_on = pareto.non_dominated(population.score, population.violation) & population.valid
    if population.violation is not None:
        is_on &= population.violation == 0
    score = jnp.where(is_on[:, None], population.reported, np.nan)
    front = {"front_value": problem.space.signed(score)}
    if isinstance(population.x, Array) and population.x.ndim == 2:
        front["front_x"] = jnp.where(is_on[:, None], population.x.astype(score.dtype), np.nan)
    if (reference := getattr(problem, "reference", None)) is not None:
        front["hypervolume"] = pareto.hypervolume(score, problem.space.signed(reference))
    return front


@JitAfresh
def values_at(problem: Problem, points: PyTree, epoch: Array, world_key: Array) -> Array:
    """The noise-free values of `points` in the landscape that a run meets at `epoch`."""

    def advance(t: Array, world: dict[str, Any]) -> dict[str, Any]:
        return world | problem.replace(**world).advance(t)

    world = repeat(epoch + 1, advance, first_world(problem, world_key))
    evaluation = problem.replace(**world)(points, epoch, world_key)
    return evaluation.values if evaluation.exact is None else evaluation.exact


def first_world(problem: Problem, key: Array) -> dict[str, Any]:
    """The fields of `problem` that the run with this world key draws."""
    return problem.draw(split(key, 2, _BEFORE_EPOCHS)[1])


def _keys(current: Run) -> Array:
    return split(current.key, 4, current.state.epoch)


def with_best(result: Result, newborn: Population, space: Space) -> Result:
    """`result`, with the best of `newborn` wherever that is better."""
    best = take(newborn, newborn.best_index())
    score, reported = (
        jnp.diagonal(a) if space.objective_shape else a for a in (best.score, best.reported)
    )
    if best.violation is None:
        # The maximum is at hand, and cheaper than a lookup.
        score = jnp.max(newborn.score, axis=0)
        reported = score if best.exact is None else reported
        is_better = score > result.best_score
    else:
        is_better = exceeds((-best.violation, score), (-result.violation, result.best_score))  # type: ignore[operator]
    value, x, score, violation = choose(
        is_better,
        (space.signed(reported), best.x, score, best.violation),
        (result.best_value, result.best_x, result.best_score, result.violation),
    )
    return result.replace(best_value=value, best_x=x, best_score=score, violation=violation)


def _scores_parents_again(task: Task) -> bool:
    return task.problem.time_varying and task.algorithm.keeps_parents


def _cost(task: Task, state: State) -> Number:
    """The evaluations of the coming epoch."""
    again = state.population.count * (state.epoch > 0) if _scores_parents_again(task) else 0
    return task.algorithm.evaluations(state) + again


def is_done(task: Task, state: State, result: Result) -> Array:
    is_spent = _cost(task, state) > task.budget - result.evaluations
    return (result.epochs_run >= task.epochs) | is_spent | (result.success & task.early_stop)
