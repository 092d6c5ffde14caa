"""Mutation of real vectors: `(key, population, state) -> population`."""

import math
from typing import ClassVar

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number
from jaxevo.engine.threefry import split
from jaxevo.errors import UsageError
from jaxevo.tags import stored_as


@stored_as("AdditiveMutation")
class AdditiveMutation(struct.PyTreeNode):
    """Adds sigma times a random vector. Subclasses write `noise`."""

    heavy_tailed: ClassVar[bool] = False
    # Whether sigma is the length of the whole step, not of its part in each coordinate.
    whole_step: ClassVar[bool] = False

    def init(self, key: Array, state: State) -> State:
        if not jnp.issubdtype(state.population.x.dtype, jnp.floating):
            raise UsageError(
                f"{type(self).__name__} mutates real vectors. "
                "For bit strings use sga, gesa or annealing."
            )
        if not self.whole_step:
            return state
        return state.remember(deviation=jnp.asarray(state.space.dim**-0.5, state.sigma.dtype))

    def noise(self, key: Array, shape: tuple[int, int]) -> Array:
        """Steps for sigma = 1, a row for each individual."""
        raise NotImplementedError

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        x, sigma, used = population.x, state.sigma, state.space.used
        if used is not None:
            sigma *= jnp.sqrt(x.shape[1] / used) if self.whole_step else 1
            sigma = computed_once(jnp.where(np.arange(x.shape[1]) < used, sigma, 0))
        return population.replace(x=x + jnp.broadcast_to(sigma, x.shape) * self.noise(key, x.shape))


@stored_as("Gaussian")
class Gaussian(AdditiveMutation):
    """G: a normal step in each coordinate (Obuchowicz 2003, eq. 1.6)."""

    def noise(self, key: Array, shape: tuple[int, int]) -> Array:
        return sampling.normal(key, shape)


@stored_as("NormalizedGaussian")
class NormalizedGaussian(AdditiveMutation):
    """GN: G divided by the root of the dimension (eq. 2.23)."""

    whole_step = True

    def noise(self, key: Array, shape: tuple[int, int]) -> Array:
        return sampling.normal(key, shape) * (1 / math.sqrt(shape[1]))


@stored_as("SphericalGaussian")
class SphericalGaussian(AdditiveMutation):
    """GO: a step of normal length in a uniform direction (eq. 3.13, 3.16)."""

    whole_step = True

    def noise(self, key: Array, shape: tuple[int, int]) -> Array:
        length_key, direction_key = split(key)
        return sampling.normal(length_key, (shape[0], 1)) * sampling.direction(direction_key, shape)


@stored_as("Cauchy")
class Cauchy(AdditiveMutation):
    """C: a Cauchy step in each coordinate (eq. 3.11)."""

    heavy_tailed = True

    def noise(self, key: Array, shape: tuple[int, int]) -> Array:
        return sampling.cauchy(key, shape)


@stored_as("SphericalCauchy")
class SphericalCauchy(AdditiveMutation):
    """CO: a step of Cauchy length in a uniform direction (eq. 3.13, 3.17)."""

    whole_step = True
    heavy_tailed = True

    def noise(self, key: Array, shape: tuple[int, int]) -> Array:
        length_key, direction_key = split(key)
        return sampling.cauchy(length_key, (shape[0], 1)) * sampling.direction(direction_key, shape)


@stored_as("UnitStep")
class UnitStep(AdditiveMutation):
    """A step of length sigma in a uniform direction (eq. 5.23)."""

    whole_step = True

    def noise(self, key: Array, shape: tuple[int, int]) -> Array:
        return sampling.direction(key, shape)


@stored_as("OneCoordinate")
class OneCoordinate(struct.PyTreeNode):
    """Changes one coordinate: flips a bit, or adds a normal step (section 5.6.1.1)."""

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        x, (place_key, step_key) = population.x, split(key)
        is_picked = lax.broadcasted_iota(np.int32, x.shape, 1) == sampling.integers(
            place_key, (len(x), 1), x.shape[1]
        )
        if x.dtype == bool:
            return population.replace(x=x ^ is_picked)
        step = jnp.broadcast_to(state.sigma, x.shape) * sampling.normal(step_key, (len(x), 1))
        return population.replace(x=jnp.where(is_picked, x + step, x))


@stored_as("InBall")
class InBall(struct.PyTreeNode):
    """Forgets the parent: uniform within sigma of the start or the region's centre (eq. 5.30)."""

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        size, dim = population.x.shape
        # Two coordinates dropped from a point on a sphere leave it uniform in the ball.
        offsets = sampling.direction(key, (size, dim + 2))[:, :dim]
        return population.replace(
            x=state.space.centre[None] + jnp.broadcast_to(state.sigma, offsets.shape) * offsets
        )


@stored_as("ForcedDirection", "momentum")
class ForcedDirection(struct.PyTreeNode):
    """FDM: adds `momentum` times sigma along the last move of the population's mean (eq. 2.4)."""

    momentum: Number = 0.3

    def init(self, key: Array, state: State) -> State:
        zero = jnp.zeros_like(state.space.x0)
        return state.remember(last_mean=zero, heading=zero)

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        push = computed_once(self.momentum * state.sigma * state.memory["heading"])
        return population.replace(x=population.x + push[None])

    def update(self, state: State) -> State:
        mean = computed_once(state.population.mean())
        move = jnp.where(state.epoch > 0, mean - state.memory["last_mean"], 0)
        in_steps = move / jnp.maximum(state.base_sigma, jnp.finfo(move.dtype).tiny)
        return state.remember(last_mean=mean, heading=sampling.normalized(in_steps))


MUTATIONS = {
    "gaussian": Gaussian(),
    "gaussian-normalized": NormalizedGaussian(),
    "gaussian-spherical": SphericalGaussian(),
    "cauchy": Cauchy(),
    "cauchy-spherical": SphericalCauchy(),
}
