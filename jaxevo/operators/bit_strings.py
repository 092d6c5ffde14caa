"""Variation of bit strings, and their decoding into real vectors.

The operators work on the trait `genes` if `BinaryCode` has added it, and otherwise on `x`.
"""

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, fetch
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Box, Number, static
from jaxevo.engine.threefry import split
from jaxevo.errors import UsageError
from jaxevo.tags import stored_as

# 24 bits are what float32 resolves.
MOST_BITS = 24


@stored_as("OnePointCrossover", "crossover_rate")
class OnePointCrossover(struct.PyTreeNode):
    """Pairs swap their tails with probability `crossover_rate` (Obuchowicz 2003, 1.2.1)."""

    crossover_rate: Number = 0.6

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        genes, (cut_key, coin_key) = _genes(population), split(key)
        size, length = genes.shape
        pairs = (size + 1) // 2
        cut = 1 + sampling.integers(cut_key, (pairs,), max(length - 1, 1))
        cut = jnp.where(sampling.uniform(coin_key, (pairs,)) < self.crossover_rate, cut, length)
        own = lax.iota(np.int32, size)
        in_tail = lax.broadcasted_iota(np.int32, genes.shape, 1) >= fetch(cut, own // 2)[:, None]
        return _with_genes(
            population, jnp.where(in_tail, fetch(genes, jnp.minimum(own ^ 1, size - 1)), genes)
        )


@stored_as("BitFlip", "mutation_rate")
class BitFlip(struct.PyTreeNode):
    """Flips each bit with probability `mutation_rate`; by default one per string on average."""

    mutation_rate: Number | None = None

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        length = _genes(population).shape[1]
        return _flipped(
            key, population, 1 / length if self.mutation_rate is None else self.mutation_rate
        )


@stored_as("VaryingBitFlip", "mutation_scale")
class VaryingBitFlip(struct.PyTreeNode):
    """GESA: each individual draws its own rate, 0.1 `mutation_scale` ln(2 / u - 1) (eq. 5.37).

    The default scale flips one bit of a string on average.
    """

    mutation_scale: Number | None = None

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        (size, length), (rate_key, flip_key) = _genes(population).shape, split(key)
        scale = (
            1 / (0.2 * float(np.log(2)) * length)
            if self.mutation_scale is None
            else self.mutation_scale
        )
        rates = 0.1 * scale * jnp.log(2 / sampling.uniform(rate_key, (size, 1)) - 1)
        return _flipped(flip_key, population, computed_once(rates))


@stored_as("BinaryCode", "bits gray")
class BinaryCode(struct.PyTreeNode):
    """Last among the mutations: reads each coordinate from `bits` genes, across the domain.

    It does nothing on a problem whose solutions are bit strings already.
    """

    bits: int = static(default=16)
    gray: bool = static(default=False)

    def init(self, key: Array, state: State) -> State:
        population = state.population
        if population.x.dtype == bool:
            return state
        box = _box(state)
        share = (box.clip(population.x) - box.low[None]) / jnp.where(
            box.high > box.low, box.high - box.low, 1
        )[None]
        level = jnp.round(share * (2**self.bits - 1)).astype(np.int32)
        level = level ^ (level >> 1) if self.gray else level
        genes = ((level[..., None] >> self._shifts()) & 1).astype(bool).reshape(len(level), -1)
        return state.replace(population=self(key, population.with_traits(genes=genes), state))

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        if "genes" not in population.traits:
            return population
        genes = population.traits["genes"].reshape(*population.x.shape, self.bits)
        level = jnp.sum(genes.astype(np.int32) << self._shifts(), axis=-1, dtype=np.int32)
        for shift in (1, 2, 4, 8, 16) if self.gray else ():
            level ^= level >> shift
        box, share = _box(state), level.astype(population.x.dtype) / (2**self.bits - 1)
        return population.replace(x=box.clip((1 - share) * box.low[None] + share * box.high[None]))

    def _shifts(self) -> Array:
        return self.bits - 1 - lax.broadcasted_iota(np.int32, (1, 1, self.bits), 2)


def _box(state: State) -> Box:
    if state.space.domain is None:
        raise UsageError("Bit strings can encode only a finite box: give bounds=.")
    return state.space.domain


def _genes(population: Population) -> Number:
    return population.traits.get("genes", population.x)


def _with_genes(population: Population, genes: Array) -> Population:
    genes = computed_once(genes)
    return (
        population.with_traits(genes=genes)
        if "genes" in population.traits
        else population.replace(x=genes)
    )


def _flipped(key: Array, population: Population, rate: Number) -> Population:
    genes = _genes(population)
    return _with_genes(population, genes ^ (sampling.uniform(key, genes.shape) < rate))
