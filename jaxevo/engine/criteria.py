"""Tests of success."""

from typing import Self

from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import computed_once
from jaxevo.engine.contracts import Algorithm, Criterion
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Box, Number, static
from jaxevo.tags import stored_as


@stored_as("Target", "value within")
class Target(Criterion):
    """Some feasible individual, inside `within` if given, is at least as good as `value`."""

    value: Number
    within: Box | None = None

    def __call__(self, newborn: Population, state: State) -> Array:
        goal = state.space.signed(jnp.broadcast_to(self.value, newborn.score.shape))
        meets = jnp.all((newborn.reported >= goal).reshape(newborn.size, -1), axis=1)
        if self.within is not None:
            meets &= self.within.contains(newborn.x)
        if newborn.violation is not None:
            meets &= newborn.violation == 0
        return jnp.any(meets & newborn.valid)


@stored_as("Crossing", "direction level weighted")
class Crossing(Criterion):
    """The population's mean, projected on `direction`, exceeds `level` (Obuchowicz 2003, eq. A2).

    `direction` lists only its leading coordinates. One Cauchy outlier can drag the plain mean
    across, so under such mutations the mean is weighted by raw fitness, unless `weighted` is set.
    """

    direction: Number
    level: Number
    weighted: bool | None = static(default=None)

    def suited_to(self, algorithm: Algorithm) -> Self:
        return self.replace(weighted=algorithm.heavy_tailed) if self.weighted is None else self

    def __call__(self, newborn: Population, state: State) -> Array:
        population = state.population
        along = jnp.sum(population.x[:, : len(self.direction)] * self.direction[None], axis=1)
        projected = population.replace(x=computed_once(along, on_gpu_too=True)[:, None])
        return projected.mean(population.raw_fitness() if self.weighted else None)[0] > self.level
