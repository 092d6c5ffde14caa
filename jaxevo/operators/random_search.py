"""The schedule of steps in adaptive random search."""

import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import take
from jaxevo.engine.population import Population, State
from jaxevo.tags import stored_as

_LEVELS = 5
_LEVEL_ENDS = np.cumsum([100 // level for level in range(1, _LEVELS + 1)]).astype(np.int32)
_CYCLE = int(_LEVEL_ENDS[-1]) + 100


@stored_as("StepCycle")
class StepCycle(struct.PyTreeNode):
    """Tries steps of sigma, sigma / 10, ... sigma / 10^4 from one point, then uses the best.

    A cycle takes 328 epochs: 100, 50, 33, 25 and 20 trials of the five steps, and 100 moves with
    the step that found the best point. It goes with a survival that keeps the better point.
    """

    def init(self, key: Array, state: State) -> State:
        x = state.population.x
        return state.replace(
            population=state.population.with_traits(level=jnp.zeros(len(x), np.int32))
        ).remember(anchor=x)

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        trial = jnp.sum((state.epoch - 1) % _CYCLE >= _LEVEL_ENDS, dtype=np.int32)
        is_trial = trial < _LEVELS
        level = jnp.where(is_trial, trial, population.traits["level"])
        scale = take((0.1 ** np.arange(_LEVELS)).astype(population.x.dtype), level)[:, None]
        step = (
            scale
            * jnp.broadcast_to(state.sigma, population.x.shape)
            * sampling.normal(key, population.x.shape)
        )
        return population.with_traits(level=level).replace(
            x=jnp.where(is_trial, state.memory["anchor"], population.x) + step
        )

    def update(self, state: State) -> State:
        population, ends = state.population, state.epoch % _CYCLE == 0
        # If no trial of the next cycle improves on this point, the smallest step is used.
        population = population.with_traits(
            level=jnp.where(ends, _LEVELS - 1, population.traits["level"])
        )
        return state.replace(population=population).remember(
            anchor=jnp.where(ends, population.x, state.memory["anchor"])
        )
