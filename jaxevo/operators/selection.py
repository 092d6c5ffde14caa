"""Selection of parents: `(key, fitness, state, count) -> indices`."""

import math
from typing import ClassVar

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, count_at_most, prefix_sums, take
from jaxevo.engine.ordering import count_above
from jaxevo.engine.population import State
from jaxevo.engine.space import Number, static
from jaxevo.engine.threefry import split
from jaxevo.tags import stored_as


@stored_as("Roulette")
class Roulette(struct.PyTreeNode):
    """Draws in proportion to fitness (Obuchowicz 2003, eq. 1.1); uniformly if all of it is zero."""

    def __call__(self, key: Array, fitness: Array, state: State, count: int) -> Array:
        edges = computed_once(prefix_sums(tickets(fitness, state.population.valid)))
        return count_at_most(edges, sampling.integers(key, (count,), edges[-1]))


@stored_as("RankSelection", "pressure")
class RankSelection(struct.PyTreeNode):
    """Linear ranking: the best is `pressure` times as likely as the median, between 1 and 2."""

    by_order: ClassVar[bool] = True
    pressure: Number = 2.0

    def __call__(self, key: Array, fitness: Array, state: State, count: int) -> Array:
        # The better of two, taken with probability pressure / 2, is linear ranking without a sort.
        pair_key, coin_key = split(key)
        first, second = _living_picks(pair_key, state, (2, count))
        wants_better = sampling.uniform(coin_key, (count,)) < self.pressure / 2
        takes_first = (take(fitness, first) > take(fitness, second)) == wants_better
        return computed_once(jnp.where(takes_first, first, second))


@stored_as("Tournament", "tournament_size")
class Tournament(struct.PyTreeNode):
    """The fittest of `tournament_size` individuals drawn with replacement."""

    by_order: ClassVar[bool] = True
    tournament_size: int = static(default=2)

    def __call__(self, key: Array, fitness: Array, state: State, count: int) -> Array:
        entrants = _living_picks(key, state, (self.tournament_size, count))
        strength = computed_once(take(fitness, entrants))
        is_top = strength == jnp.max(strength, axis=0, keepdims=True)
        # The first of equals, since the highest index would favour late individuals.
        seat = lax.broadcasted_iota(np.int32, entrants.shape, 0)
        winner = computed_once(
            jnp.min(jnp.where(is_top, seat, len(entrants) - 1), axis=0, keepdims=True)
        )
        return computed_once(
            jnp.sum(jnp.where(seat == winner, entrants, 0), axis=0, dtype=np.int32)
        )


@stored_as("Truncation", "share")
class Truncation(struct.PyTreeNode):
    """Uniform among the fittest `share` of the population, and any that tie with them."""

    by_order: ClassVar[bool] = True
    share: Number = 0.5

    def __call__(self, key: Array, fitness: Array, state: State, count: int) -> Array:
        is_chosen = count_above([fitness]) < jnp.maximum(self.share * state.population.count, 1)
        return Roulette()(
            key, (is_chosen & state.population.valid).astype(fitness.dtype), state, count
        )


@stored_as("Uniform")
class Uniform(struct.PyTreeNode):
    """Ignores fitness; for algorithms that select by survival."""

    by_order: ClassVar[bool] = True

    def __call__(self, key: Array, fitness: Array, state: State, count: int) -> Array:
        return _living_picks(key, state, (count,))


def _living_picks(key: Array, state: State, shape: tuple[int, ...]) -> Array:
    population = state.population
    if population.alive is None:
        return sampling.integers(key, shape, population.size)
    weights = population.alive.astype(population.score.dtype)
    return Roulette()(key, weights, state, math.prod(shape)).reshape(shape)


def tickets(fitness: Array, valid: Array) -> Array:
    """Whole numbers in proportion to `fitness`, with a sum that fits 31 bits.

    Their sums are exact, so rounding can never select an individual of zero fitness.
    """
    weights = computed_once(
        jnp.where(fitness > 0, jnp.minimum(fitness, jnp.finfo(fitness.dtype).max / 8), 0)
    )
    top, any_valid = computed_once((jnp.max(weights), jnp.any(valid)))
    shares = jnp.where(top > 0, weights / top, (valid | ~any_valid).astype(weights.dtype))
    # With few individuals the finest ticket is fine enough without a second pass.
    total = len(fitness) if len(fitness) <= 128 else jnp.sum(shares)
    return (shares * (2.0**30 / total)).astype(np.int32)
