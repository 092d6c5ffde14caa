"""The variation of adaptive differential evolution."""

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, fetch
from jaxevo.engine.elementary import cos_of_turns
from jaxevo.engine.ordering import greatest
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number, static
from jaxevo.engine.threefry import split
from jaxevo.tags import stored_as

_JITTER = 0.1


@stored_as("DifferentialStep", "leaders learning_rate")
class DifferentialStep(struct.PyTreeNode):
    """JADE's current-to-pbest/1 with binomial crossover, without an archive.

    Each trial draws its own weight and crossover rate around two means, which move towards
    the values of the trials that survived (Zhang and Sanderson 2009).

    Attributes:
        leaders: How many of the best individuals trials are drawn towards.
        learning_rate: How fast the two means move.
    """

    leaders: int = static(default=5)
    learning_rate: Number = 0.1

    def init(self, key: Array, state: State) -> State:
        half = jnp.full(state.population.size, 0.5, state.sigma.dtype)
        born = jnp.zeros(state.population.size, np.int32)
        population = state.population.with_traits(weight=half, crossover=half, born=born)
        return state.replace(population=population).remember(weight=half[0], crossover=half[0])

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        x, (size, dim) = population.x, population.x.shape
        row_key, gene_key, rate_key = split(key, 3)
        u = sampling.uniform(row_key, (5, size))
        leader, first, second, forced = (
            jnp.minimum((share * limit).astype(np.int32), limit - 1)
            for share, limit in zip(u[:4], (self.leaders, size - 1, size - 2, dim), strict=True)
        )
        # Two distinct others, by their distance from the individual round the population.
        own = lax.iota(np.int32, size)
        first, second = (
            _wrapped(own + 1 + step, size) for step in (first, second + (second >= first))
        )
        leader = fetch(greatest(population.order, self.leaders), leader)
        leader, first, second = computed_once((leader, first, second), on_gpu_too=True)

        # A Cauchy draw, by inverting its distribution over the positive part.
        lowest = jnp.arctan(-state.memory["weight"] / _JITTER)
        turns = (lowest + u[4] * (np.pi / 2 - lowest)) / (2 * np.pi)
        tangent = cos_of_turns(turns - 0.25) / jnp.maximum(cos_of_turns(turns), 1e-6)
        weight = computed_once(jnp.clip(state.memory["weight"] + _JITTER * tangent, 1e-3, 1))
        crossover = jnp.clip(
            state.memory["crossover"] + _JITTER * sampling.normal(rate_key, (size,)), 0, 1
        )

        mutant = x + weight[:, None] * (fetch(x, leader) - x + fetch(x, first) - fetch(x, second))
        is_forced = lax.broadcasted_iota(np.int32, x.shape, 1) == forced[:, None]
        crosses = (sampling.uniform(gene_key, x.shape) < crossover[:, None]) | is_forced
        born = jnp.full(size, state.epoch)
        return population.with_traits(weight=weight, crossover=crossover, born=born).replace(
            x=jnp.where(crosses, mutant, x)
        )

    def update(self, state: State) -> State:
        traits = state.population.traits
        won = (traits["born"] == state.epoch) & (state.epoch > 0)
        weight, crossover = (jnp.where(won, traits[name], 0) for name in ("weight", "crossover"))
        aims = {
            "weight": jnp.sum(weight**2) / jnp.sum(weight),
            "crossover": jnp.sum(crossover) / jnp.sum(won, dtype=weight.dtype),
        }
        moves = {
            name: jnp.where(jnp.any(won), aim - state.memory[name], 0) for name, aim in aims.items()
        }
        return state.remember(
            **{name: state.memory[name] + self.learning_rate * move for name, move in moves.items()}
        )


def _wrapped(index: Array, size: int) -> Array:
    return jnp.where(index >= size, index - size, index)
