"""Deb's crossover and mutation for real vectors, whose steps follow polynomial laws."""

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, fetch
from jaxevo.engine.elementary import log_of_positive
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Box, Number
from jaxevo.engine.threefry import split
from jaxevo.tags import stored_as

_NEAR = 1e-4


def _power(base: Array, exponent: Number) -> Array:
    # A general power is a scalar library call on a CPU.
    limits = jnp.finfo(base.dtype)
    logarithm = log_of_positive if base.dtype == np.float32 else jnp.log
    return jnp.exp(exponent * computed_once(logarithm(jnp.clip(base, limits.tiny, limits.max))))


def _room(x: Array, is_upwards: Array, box: Box) -> Array:
    low, high = (jnp.broadcast_to(limit, x.shape) for limit in (box.low, box.high))
    return jnp.maximum(jnp.where(is_upwards, high - x, x - low), 0)


@stored_as("SimulatedBinary", "crossover_rate crossover_index")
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
        varies, swaps = sampling.coins(coin_key, (2, *chance.shape))
        chance, varies, swaps = fetch((chance, crosses & varies, swaps), place >> 1)
        middle, half, index = (
            (x + mate) / 2,
            jnp.where(swaps, mate - x, x - mate) / 2,
            self.crossover_index + 1,
        )
        if state.space.bounds is not None:
            # The law is cut off at the bounds. Clipped children would pile up on them.
            widest = _room(middle, half > 0, state.space.bounds) / jnp.abs(half)
            chance *= 1 - _power(jnp.fmax(widest, 1), -index) / 2
        spread = _power(jnp.where(chance < 0.5, 2 * chance, 0.5 / (1 - chance)), 1 / index)
        return population.replace(x=computed_once(jnp.where(varies, middle + spread * half, x)))


@stored_as("PolynomialStep", "mutation_rate mutation_index")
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
        extent, rises, index = state.space.extent[None], chance < rate / 2, self.mutation_index + 1
        room = jnp.ones_like(x)
        if state.space.bounds is not None:
            room = jnp.fmin(_room(x, rises, state.space.bounds) / extent, 1)
        share = 1 - _power(size + (1 - size) * _power(1 - room, index), 1 / index)
        # So near a bound the law is uniform, and its formula would round to no step at all.
        share = jnp.where(room < _NEAR, (1 - size) * room, share)
        step = share * jnp.where(rises, extent, -extent)
        return population.replace(x=jnp.where(chance < rate, x + step, x))
