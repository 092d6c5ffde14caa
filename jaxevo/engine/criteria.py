"""Tests of success."""

from typing import Any, Self

import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import computed_once
from jaxevo.engine.contracts import Algorithm, Criterion
from jaxevo.engine.population import Population, State
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import Box, Number, Space, static
from jaxevo.tags import stored_as

# Two digits fewer than float32 holds, so that rounding hides under 1% of the last one.
_PLAIN_DIGITS = 5


def blurred(target: Any) -> np.ndarray:
    """Which of the numbers in `target` have more digits than JAX's current precision can tell."""
    numbers = np.asarray(target)
    if float_dtype() == np.float64 or numbers.dtype == np.float32:
        return np.zeros(numbers.shape, bool)
    return np.vectorize(lambda number: has_many_digits(float(number)), otypes=[bool])(numbers)


def has_many_digits(number: float) -> bool:
    """Whether `number` is neither a count nor as short as a share, in float32's terms."""
    is_count = number.is_integer() and abs(number) <= 2**24
    return not is_count and float(f"{number:.{_PLAIN_DIGITS}g}") != number


@stored_as("Target", "value within")
class Target(Criterion):
    """Some feasible individual, inside `within` if given, is at least as good as `value`."""

    value: Number
    within: Box | None = None

    @classmethod
    def of(cls, target: Any, space: Space) -> Self:
        """For a user's `target`, in JAX's current precision.

        A value that rounds to the same number as the target may lie on either side of it. It
        counts only if the target is a number that an objective can give exactly, such as 0 or 0.9.
        """
        if isinstance(target, Array):
            return cls(1.0 * target)
        rounded = np.asarray(target, float_dtype())
        better = np.where(space.maximize, np.inf, -np.inf).astype(rounded.dtype)
        if not (is_blurred := blurred(target)).any():
            return cls(rounded)
        return cls(np.where(is_blurred, np.nextafter(rounded, better), rounded))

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
