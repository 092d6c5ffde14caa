"""Populations, and the state that every algorithm keeps."""

from typing import Any, Self

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import choose, computed_once, first_true
from jaxevo.engine.ordering import count_above
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import Number, PyTree, Space
from jaxevo.errors import UsageError


class Evaluation(struct.PyTreeNode):
    """What a problem says of a population, a row for each individual.

    Attributes:
        values: The objective, with a column for each if there are several.
        exact: The noise-free values of a noisy problem. They are reported, never selected on.
        proportional: `values` times a common factor, where `values` themselves may underflow.
        violation: By how much the constraints are broken; 0 where they hold.
        x: The solutions that the values belong to, where evaluation improves them.
    """

    values: Number
    exact: Array | None = None
    proportional: Array | None = None
    violation: Number | None = None
    x: PyTree = None


class Population(struct.PyTreeNode):
    """Individuals, one in each row of every array.

    Attributes:
        x: The solutions.
        score: The objective signed so that higher is better; -inf for a bad value.
        traits: Whatever else an individual carries and passes on, by name.
        exact: The noise-free score, on a noisy problem.
        proportional: See `Evaluation`.
        violation: See `Evaluation`; infinite for a bad value.
        alive: Which rows are individuals, where their number varies. The others score -inf.
    """

    x: PyTree
    score: Array
    traits: dict[str, Array] = struct.field(default_factory=dict)
    exact: Array | None = None
    proportional: Array | None = None
    violation: Array | None = None
    alive: Array | None = None

    @classmethod
    def unscored(cls, x: PyTree, space: Space) -> Self:
        size = len(jax.tree.leaves(x)[0])
        return cls(x, jnp.full((size, *space.objective_shape), -np.inf, float_dtype()))

    @property
    def size(self) -> int:
        return len(self.score)

    @property
    def count(self) -> Number:
        """How many individuals are alive."""
        return self.size if self.alive is None else jnp.sum(self.alive, dtype=np.int32)

    @property
    def order(self) -> tuple[Array, ...]:
        """Keys that rise with quality: feasible before infeasible, then by score."""
        return (self.score,) if self.violation is None else (-self.violation, self.score)

    @property
    def merit(self) -> Array:
        """One number that rises with quality: the score or, under constraints, the rank."""
        if self.violation is None:
            return self.score
        rank = (self.size - count_above(self.order)).astype(self.score.dtype)
        return jnp.where(self.valid, rank, -np.inf)

    def best_index(self) -> Array:
        """The first best individual; with several objectives, one for each."""
        score = self.score
        if self.violation is not None:
            score = choose(
                self.violation == jnp.min(self.violation), score, jnp.full_like(score, -np.inf)
            )
        is_top = score == computed_once(jnp.max(score, axis=0))[None]
        return first_true(is_top) if score.ndim == 1 else jax.vmap(first_true, 1)(is_top)

    def joined(self, other: Self) -> Self:
        return jax.tree.map(
            lambda a, b: computed_once(jnp.concatenate(computed_once([a, b]))), self, other
        )

    def with_traits(self, **traits: Array) -> Self:
        return self.replace(traits=self.traits | traits)

    def among(self, alive: Array) -> Self:
        """This population with only the rows `alive` left as individuals."""
        return self.replace(alive=alive)._without(~alive)

    def _without(self, rows: Array) -> Self:
        score = computed_once(choose(rows, jnp.full_like(self.score, -np.inf), self.score))
        violation = None if self.violation is None else jnp.where(rows, np.inf, self.violation)
        return self.replace(score=score, violation=violation)

    @property
    def valid(self) -> Array:
        """Which individuals have usable values."""
        return jnp.all(self.score > -np.inf, axis=tuple(range(1, self.score.ndim)))

    @property
    def reported(self) -> Array:
        """The score without noise."""
        return self.score if self.exact is None else self.exact

    def mean(self, weights: Array | None = None) -> Array:
        """The mean solution, weighted if `weights` are given and not all zero."""
        x = self.x.astype(self.score.dtype)
        if weights is None and self.alive is None:
            return jnp.mean(x, axis=0)
        equal = jnp.ones(self.size, x.dtype) if self.alive is None else self.alive.astype(x.dtype)
        weights = equal if weights is None else jnp.where(jnp.max(weights) > 0, weights, equal)
        shares = (weights / jnp.sum(weights))[:, None]
        return jnp.sum(jnp.where(shares > 0, shares * x, 0), axis=0)

    def raw_fitness(self) -> Array:
        """Weights proportional to the score where that is positive, else zero."""
        score = self.score if self.proportional is None else self.proportional
        return jnp.where(self.valid & (score > 0), score, 0)

    def scored(self, evaluation: Evaluation | Number, space: Space) -> Self:
        """These individuals with their values. Direction and bad values are settled here alone."""
        if not isinstance(evaluation, Evaluation):
            evaluation = Evaluation(evaluation)
        values = jnp.asarray(evaluation.values, float_dtype())
        if values.shape != self.score.shape:
            raise UsageError(
                f"The objective gave values of shape {values.shape} for {self.size} individuals, "
                f"where shape {self.score.shape} was declared."
            )
        score = space.signed(computed_once(values))
        violation = evaluation.violation
        if violation is not None:
            violation = jnp.nan_to_num(jnp.asarray(violation, score.dtype), nan=np.inf)
        exact = None if evaluation.exact is None else space.signed(evaluation.exact)
        scored = self.replace(
            x=self.x if evaluation.x is None else evaluation.x,
            score=score,
            exact=exact,
            proportional=evaluation.proportional,
            violation=violation,
        )
        return scored._without(
            ~scored.valid if self.alive is None else ~(scored.valid & self.alive)
        )


class Scratch(struct.PyTreeNode):
    """A large buffer whose initial content is never read, so that a new run need not clear it."""

    content: PyTree


class State(struct.PyTreeNode):
    """An algorithm's state in one run.

    Attributes:
        population: The current population; after `tell` it has scores.
        space: The problem's search space.
        epoch: How many times `tell` was called.
        base_sigma: The mutation step as it was set.
        sigma_gain: The factor by which adaptation has changed it.
        memory: What operators remember, by name.
        offspring: Between `ask` and `tell`, the individuals that wait for their values.
        fitness: Between `ask` and `tell`, the fitness by which their parents were selected.
    """

    population: Population
    space: Space
    epoch: Array
    base_sigma: Array
    sigma_gain: Array
    memory: dict[str, Any] = struct.field(default_factory=dict)
    offspring: Population | None = None
    fitness: Array | None = None

    @classmethod
    def initial(cls, x: PyTree, space: Space, sigma: Number, **memory: Any) -> Self:
        dtype = float_dtype()
        return cls(
            population=Population.unscored(x, space),
            space=space,
            epoch=jnp.zeros((), np.int32),
            base_sigma=jnp.asarray(sigma, dtype),
            sigma_gain=jnp.ones((), dtype),
            memory=memory,
        )

    @property
    def sigma(self) -> Array:
        """The current mutation step."""
        return self.base_sigma * self.sigma_gain

    @property
    def proportions(self) -> Array:
        """Each coordinate's share of sigma, 1 on average; distances are measured in these units."""
        sigma = jnp.broadcast_to(self.base_sigma, jnp.shape(self.space.x0))
        if not self.base_sigma.ndim:
            return jnp.ones_like(sigma)
        return jnp.where(sigma > 0, sigma / jnp.mean(sigma), 1)

    @property
    def deviation(self) -> Array:
        """The deviation of one coordinate in a mutation, in the units of `proportions`."""
        return jnp.mean(self.sigma) * self.memory.get("deviation", 1.0)

    def remember(self, **entries: Any) -> Self:
        return self.replace(memory=self.memory | entries)

    def asked(self) -> Population:
        """The individuals that wait for their values."""
        if self.offspring is None:
            raise UsageError("tell needs the state that ask returned.")
        return self.offspring
