"""Recombination: `(key, population, state) -> population`, among the selected parents."""

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, fetch
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import static
from jaxevo.engine.threefry import split
from jaxevo.tags import stored_as

RECOMBINATIONS = {
    "none": "Copies one parent (Obuchowicz 2003, eq. 1.4).",
    "discrete": "Each coordinate from one of two parents.",
    "intermediate": "A uniform point between two parents.",
    "global-discrete": "Each coordinate from any parent.",
    "global-intermediate": "Each coordinate between those of two parents drawn for it.",
}


@stored_as("Recombination", "of_x of_strategy")
class Recombination(struct.PyTreeNode):
    """One of `RECOMBINATIONS` for the solutions, and one for their steps and angles."""

    of_x: str = static(default="discrete")
    of_strategy: str = static(default="intermediate")

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        mate_key, x_key, sigma_key, angle_key = split(key, 4)
        mates = sampling.integers(mate_key, (population.size,), population.size)
        traits = {
            name: computed_once(_mixed(self.of_strategy, trait_key, population.traits[name], mates))
            for name, trait_key in (("sigma", sigma_key), ("angles", angle_key))
            if name in population.traits
        }
        return population.with_traits(**traits).replace(
            x=computed_once(_mixed(self.of_x, x_key, population.x, mates))
        )


def _mixed(kind: str, key: Array, own: Array, mates: Array) -> Array:
    if kind == "none":
        return own
    if kind == "discrete":
        return jnp.where(computed_once(sampling.coins(key, own.shape)), own, fetch(own, mates))
    if kind == "intermediate":
        return own + sampling.uniform(key, (len(own), 1)) * (fetch(own, mates) - own)
    first_key, second_key, share_key = split(key, 3)
    first = _from_any(first_key, own)
    if kind == "global-discrete":
        return first
    return first + sampling.uniform(share_key, own.shape) * (_from_any(second_key, own) - first)


def _from_any(key: Array, rows: Array) -> Array:
    parents = sampling.integers(key, rows.shape, len(rows))
    return fetch(
        rows.ravel(), parents * rows.shape[1] + lax.broadcasted_iota(np.int32, rows.shape, 1)
    )
