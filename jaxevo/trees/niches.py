"""Survival that keeps trees of every size."""

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import fetch
from jaxevo.engine.ordering import greatest
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number
from jaxevo.tags import stored_as
from jaxevo.trees.program import parameter_counts
from jaxevo.trees.space import grammar_of


@stored_as("SizeNiches", "likeness")
class SizeNiches(struct.PyTreeNode):
    """Parents and offspring compete only with those that have as many parameters.

    So the population holds the whole front of accuracy against size. An individual within
    `likeness` of a better one in its niche counts as a copy, and survives last.
    """

    likeness: Number = 2e-3

    def __call__(self, key: Array, newborn: Population, state: State) -> Population:
        everyone, grammar = newborn.joined(state.population), grammar_of(state)
        niches = parameter_counts(grammar, grammar.unpack(everyone.x).codes)
        order = jnp.lexsort((-everyone.score, niches))
        niches, score, valid = jax.tree.map(
            lambda a: a[order], (niches, everyone.score, everyone.valid)
        )
        is_first = jnp.diff(niches, prepend=-1) != 0
        is_own = valid & (is_first | (jnp.roll(score, 1) - score > self.likeness))
        counted = jnp.cumsum(is_own, dtype=np.int32)
        rank = counted - jax.lax.cummax(jnp.where(is_first, counted, 0))
        standing = jnp.where(is_own, -rank, -everyone.size).astype(score.dtype)
        return fetch(everyone, order[greatest([standing, score], newborn.size)])
