"""Deb's crossover and mutation for real vectors, whose steps follow polynomial laws."""

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, fetch
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number
from jaxevo.engine.threefry import split


def _power(base: Array, exponent: Number) -> Array:
    # A general power is a scalar library call on a CPU.
    return jnp.exp(exponent * jnp.log(base))


class SimulatedBinary(struct.PyTreeNode):
    """Neighbours mate. Half their coordinates spread about the pair's middle, to either side.

    Attributes:
        crossover_rate: The probability that a pair crosses over.
        crossover_index: The larger, the nearer the children stay to their parents (eta_c).
    """

    crossover_rate: Number = 0.9
    crossover_index: Number = 15.0

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        x, (pair_key, spread_key, coin_key) = population.x, split(key, 3)
        place = lax.iota(np.int32, len(x))
        mate, pairs = fetch(x, jnp.minimum(place ^ 1, len(x) - 1)), (len(x) + 1) // 2
        crosses = sampling.uniform(pair_key, (pairs, 1)) < self.crossover_rate
        chance = sampling.uniform(spread_key, (pairs, x.shape[1]))
        spread = _power(
            jnp.where(chance < 0.5, 2 * chance, 0.5 / (1 - chance)), 1 / (self.crossover_index + 1)
        )
        varies, swaps = sampling.coins(coin_key, (2, *chance.shape))
        share = jnp.where(crosses & varies, (1 - jnp.where(swaps, -spread, spread)) / 2, 0)
        return population.replace(x=computed_once(x + fetch(share, place >> 1) * (mate - x)))


class PolynomialStep(struct.PyTreeNode):
    """Moves a few coordinates, by up to the width of the search.

    Attributes:
        mutation_rate: The probability for each coordinate; by default 1 / their number.
        mutation_index: The larger, the shorter the steps (eta_m).
    """

    mutation_rate: Number = None
    mutation_index: Number = 20.0

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        x = population.x
        rate = 1 / x.shape[1] if self.mutation_rate is None else self.mutation_rate
        chance, size = sampling.uniform(key, (2, *x.shape))
        step = (1 - _power(size, 1 / (self.mutation_index + 1))) * state.space.extent[None]
        step = jnp.where(chance < rate / 2, -step, jnp.where(chance < rate, step, 0))
        return population.replace(x=x + step)
