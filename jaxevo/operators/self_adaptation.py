"""Mutation with steps that each individual carries and passes on."""

import math

import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, repeat, row, take
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number, static
from jaxevo.engine.threefry import split
from jaxevo.operators.mutation import AdditiveMutation, Gaussian
from jaxevo.tags import stored_as

_ANGLE_STEP = 0.0873


@stored_as("SelfAdaptive", "law sigma_floor as_strategy angles")
class SelfAdaptive(struct.PyTreeNode):
    """A step for each coordinate, mutated log-normally (Obuchowicz 2003, Table 1.2, eq. 1.5).

    The rates are the standard ones, which the book prints swapped: 1 / sqrt(2 n) for the common
    factor and 1 / sqrt(2 sqrt(n)) for each coordinate's.

    Attributes:
        law: The distribution of the steps.
        sigma_floor: The least step.
        as_strategy: As in evolution strategies, start at sigma and move with the new steps.
            Otherwise, as in EP, start uniformly below sigma and move with the parent's.
        angles: Whether individuals also carry n (n - 1) / 2 angles that rotate their steps.
    """

    law: AdditiveMutation = Gaussian()
    sigma_floor: Number = 0.0
    as_strategy: bool = static(default=False)
    angles: bool = static(default=False)

    @property
    def heavy_tailed(self) -> bool:
        return self.law.heavy_tailed

    def init(self, key: Array, state: State) -> State:
        state = self.law.init(key, state)
        size, dim = state.population.x.shape
        sigma = jnp.broadcast_to(state.sigma, (size, dim))
        traits = {
            "sigma": sigma if self.as_strategy else sigma * sampling.uniform(key, (size, dim))
        }
        if self.angles and dim > 1:
            traits["angles"] = jnp.zeros((size, dim * (dim - 1) // 2), sigma.dtype)
        return state.replace(population=state.population.with_traits(**traits))

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        size, dim = population.x.shape
        common_key, own_key, step_key, angle_key = split(key, 4)
        common = sampling.normal(common_key, (size, 1)) / math.sqrt(2 * dim)
        own = sampling.normal(own_key, (size, dim)) / math.sqrt(2 * math.sqrt(dim))
        old = population.traits["sigma"]
        new = computed_once(jnp.maximum(old * jnp.exp(common + own), self.sigma_floor))
        step = (
            (new if self.as_strategy else old)
            * state.sigma_gain
            * self.law.noise(step_key, (size, dim))
        )
        if "angles" in population.traits:
            angles = population.traits["angles"]
            angles = computed_once(angles + _ANGLE_STEP * sampling.normal(angle_key, angles.shape))
            population = population.with_traits(angles=angles)
            step = rotated(step / state.proportions[None], angles) * state.proportions[None]
        return population.with_traits(sigma=new).replace(x=population.x + step)


def rotated(vectors: Array, angles: Array) -> Array:
    """Each row turned in every plane of two coordinates, by its row of `angles`.

    The planes come in rounds in which none share a coordinate, so n steps do for n^2 / 2 turns.
    """
    partners, planes = _rounds(vectors.shape[1])
    signs = np.sign(partners - np.arange(vectors.shape[1])).astype(vectors.dtype)
    cosines, sines = computed_once((jnp.cos(angles).T, jnp.sin(angles).T))

    def turn(k: Array, columns: Array) -> Array:
        partner, plane, sign = (row(jnp.asarray(table), k) for table in (partners, planes, signs))
        cosine = jnp.where(sign[:, None] == 0, 1, take(cosines, plane))
        return cosine * columns - sign[:, None] * take(sines, plane) * take(columns, partner)

    return repeat(len(partners), turn, vectors.T).T


def _rounds(dim: int) -> tuple[np.ndarray, np.ndarray]:
    """In round k, coordinate i meets k - i modulo `dim`, in the plane of that number."""
    own = np.arange(dim)
    partners = (own[:, None] - own) % dim
    low, high = np.minimum(own, partners), np.maximum(own, partners)
    planes = np.where(low == high, 0, high * (high - 1) // 2 + low)
    return partners.astype(np.int32), planes.astype(np.int32)
