"""The two things that the driver runs against each other: a problem and an algorithm."""

from typing import Any, Self

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.population import Evaluation, Population, State
from jaxevo.engine.schedules import at_epoch
from jaxevo.engine.space import Number, PyTree, Space
from jaxevo.tags import stored_as


@stored_as("Criterion")
class Criterion(struct.PyTreeNode):
    """A test of success, made after every epoch."""

    def __call__(self, newborn: Population, state: State) -> Array:
        """Whether the run has succeeded, given the individuals just evaluated."""
        raise NotImplementedError

    def suited_to(self, algorithm: "Algorithm") -> Self:
        """This criterion with any choice settled that depends on the algorithm."""
        return self


@stored_as("Problem", "space criterion constraints bounds_at optimum")
class Problem(struct.PyTreeNode):
    """Evaluates whole populations. Subclasses write `evaluate`, and add their data as fields.

    Attributes:
        constraints: Functions `c(x, epoch)` of one point that must be at most 0 (eq. 0.1).
        bounds_at: Takes the epoch and returns the bounds, where they change.
        optimum: Where the global optimum lies, if that is known.

    A subclass with several objectives may add `reference`, the corner of the hypervolume.
    """

    space: Space
    criterion: Criterion | None
    constraints: tuple[Any, ...] = struct.field(default=(), kw_only=True)
    bounds_at: Any = struct.field(default=None, kw_only=True)
    optimum: Any = struct.field(default=None, kw_only=True)

    def evaluate(self, x: PyTree, epoch: Array, key: Array) -> Evaluation:
        raise NotImplementedError

    def draw(self, key: Array) -> dict[str, Any]:
        """The fields that differ from run to run. Every algorithm meets the same ones."""
        return {}

    def advance(self, epoch: Array) -> dict[str, Any]:
        """New values, before each epoch, for any of the fields that `draw` gave."""
        return {}

    def without_measuring(self) -> "Problem":
        """As if the user had set nothing that only measures read, which must seed no run."""
        has_corner = self.space.objective_shape and "reference" in vars(self)
        return self.replace(reference=None) if has_corner else self

    def optimum_at(self, epoch: Array) -> Array | None:
        return self.optimum(epoch) if callable(self.optimum) else self.optimum

    @property
    def time_varying(self) -> bool:
        """Whether an earlier evaluation can go out of date."""
        return self.bounds_at is not None or any(c.time_varying for c in self.constraints)

    def __call__(self, x: PyTree, epoch: Array, key: Array) -> Evaluation:
        # A GPU's default matrix product keeps only ten bits.
        with jax.default_matmul_precision("highest"):
            evaluation = self.evaluate(x, epoch, key)
            if not self.constraints:
                return evaluation
            each = (jax.vmap(constraint, (0, None))(x, epoch) for constraint in self.constraints)
            excess = sum(jnp.maximum(c, 0).reshape(len(c), -1).sum(axis=1) for c in each)
        return evaluation.replace(violation=excess)


@stored_as("Algorithm")
class Algorithm(struct.PyTreeNode):
    """An immutable search method for one run: `init`, then `ask` and `tell` in turn.

    Subclasses write `begin`, `propose`, `absorb` and `evaluations`.
    """

    def init(self, space: Space, key: Array) -> State:
        """The state before the first epoch."""
        space = jax.tree.map(jnp.asarray, as_arrays(space))
        return at_epoch(self.suited_to(space), 0).begin(space, key)

    def ask(self, state: State, key: Array) -> tuple[PyTree, State]:
        """The solutions to evaluate next, and the state to pass to `tell`."""
        offspring, state = self._now(state).propose(state, key)
        return offspring.x, state.replace(offspring=offspring)

    def tell(self, state: State, values: Evaluation | Number, key: Array) -> State:
        """The state after the solutions of `ask` have received their objective `values`."""
        newborn = state.asked().scored(values, state.space)
        state = self._now(state).absorb(state.replace(offspring=None), newborn, key)
        population = state.population
        if self.keeps_parents and population.proportional is not None:
            # Each epoch's values came with a factor of their own.
            population = population.replace(proportional=population.score)
        return state.replace(population=population, fitness=None, epoch=state.epoch + 1)

    def _now(self, state: State) -> Self:
        return at_epoch(self.suited_to(state.space), state.epoch)

    def suited_to(self, space: Space) -> Self:
        """This algorithm with its open defaults taken from `space`."""
        return self

    @property
    def heavy_tailed(self) -> bool:
        """Whether single far outliers are usual, so that a plain mean says little."""
        return False

    @property
    def keeps_parents(self) -> bool:
        """Whether individuals outlive an epoch, so that a moving landscape scores them again."""
        return False

    def report(self, state: State) -> dict[str, Array]:
        """Numbers to add to a run's result."""
        return {}

    def begin(self, space: Space, key: Array) -> State:
        raise NotImplementedError

    def propose(self, state: State, key: Array) -> tuple[Population, State]:
        raise NotImplementedError

    def absorb(self, state: State, newborn: Population, key: Array) -> State:
        raise NotImplementedError

    def evaluations(self, state: State) -> Number:
        """How many of the solutions of the coming `ask` are to be evaluated: the first so many."""
        raise NotImplementedError


def as_arrays(tree: PyTree) -> PyTree:
    """`tree` with every leaf an array of JAX's current precision, on the host if it was there."""
    return jax.tree.map(_as_array, tree)


def _as_array(leaf: Any) -> Any:
    if isinstance(leaf, Array):
        return leaf.astype(leaf.dtype) if leaf.weak_type else leaf
    array = np.asarray(leaf)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)


def structure_only(operator: Any) -> Any:
    """A plain function as a pytree without leaves, so that it can fill a slot; else unchanged."""
    is_plain = callable(operator) and jax.tree_util.all_leaves([operator])
    return jax.tree_util.Partial(operator) if is_plain else operator
