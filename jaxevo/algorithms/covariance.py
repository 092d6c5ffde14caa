"""CMA-ES, after Hansen's tutorial (2016), with negative weights and restarts."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.algorithms.settings import ShareOfExtent, population_size, step_in, step_size
from jaxevo.checks import flag, whole_number
from jaxevo.engine import sampling
from jaxevo.engine.arrays import choose, computed_once
from jaxevo.engine.contracts import Algorithm
from jaxevo.engine.linear import cholesky_and_inverse, product
from jaxevo.engine.ordering import places
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number, Space, static
from jaxevo.errors import UsageError
from jaxevo.operators.bounds import Reflect
from jaxevo.tags import stored_as

_DEFAULT_STEP = ShareOfExtent(0.2)
# An attempt is given up once the record is this many times its range of scores away.
_HOPELESS = 100


class _Distribution(NamedTuple):
    """One attempt's Gaussian. Steps are sigma * factor @ z; both paths are kept in terms of z."""

    mean: Array
    factor: Array
    gain: Array
    step_path: Array
    shape_path: Array
    age: Array
    best: Array
    best_age: Array
    flat_epochs: Array


class _Rates(NamedTuple):
    weights: Array
    mass: Array
    step: Array
    damping: Array
    path: Array
    rank_one: Array
    rank_mu: Array


@stored_as("CMAES", "pop_size first_size doublings sigma restarts resolution rival")
class CMAES(Algorithm):
    """Covariance matrix adaptation.

    It updates a triangular factor of the covariance by a matrix close to the identity, so it needs
    no eigenvectors, and float32 copes with a condition number of 1e12. Points outside the bounds
    are reflected.

    Attributes:
        pop_size: The rows of a population; by default 4 + 3 ln n.
        first_size: How many of them the first attempt uses. Each restart doubles that.
        doublings: With the default `first_size`, how often the size can double.
        sigma: The first step; by default a fifth of the domain.
        restarts: Whether to start again once an attempt has converged or stalled.
        resolution: The relative precision of the objective; by default that of JAX's floats.
        rival: A score that is known already. An attempt settling far below it is given up.
    """

    pop_size: int | None = static(default=None)
    first_size: Number | None = None
    doublings: int = static(default=0)
    sigma: Number | None = None
    restarts: Number = True
    resolution: Number | None = None
    rival: Number = -np.inf

    def suited_to(self, space: Space) -> Self:
        if space.objective_shape or not jnp.issubdtype(jnp.result_type(space.x0), jnp.floating):
            raise UsageError("cma-es needs real vectors and one objective.")
        size = self.pop_size or default_size(np.size(space.x0))
        if self.doublings:
            return self.replace(
                pop_size=size << self.doublings, first_size=size, doublings=0
            ).suited_to(space)
        return self.replace(
            pop_size=size, sigma=step_in(space, _DEFAULT_STEP if self.sigma is None else self.sigma)
        )

    def evaluations(self, state: State) -> Number:
        return state.memory["size"] if self.first_size is not None else state.population.size

    def report(self, state: State) -> dict[str, Array]:
        return {"restarts_made": state.memory["restarts"]}

    def begin(self, space: Space, key: Array) -> State:
        distribution = _fresh(space.start(key))
        x = jnp.broadcast_to(distribution.mean, (self.pop_size, len(distribution.mean)))
        size = jnp.asarray(self.pop_size if self.first_size is None else self.first_size, np.int32)
        state = State.initial(x, space, self.sigma, distribution=distribution, z=0 * x, size=size)
        state = state.remember(
            restarts=jnp.int32(0),
            record=jnp.asarray(self.rival, x.dtype),
            converged=jnp.array(False),
        )
        return state.replace(population=self._sized(state.population, state))

    def propose(self, state: State, key: Array) -> tuple[Population, State]:
        now, bounds = state.memory["distribution"], state.space.bounds
        z = sampling.normal(key, state.population.x.shape)
        x = now.mean[None] + jnp.broadcast_to(state.base_sigma * now.gain, z.shape) * product(
            z, now.factor.T
        )
        x = computed_once(x if bounds is None else Reflect()(x, bounds))
        return self._sized(Population.unscored(x, state.space), state), state.remember(z=z)

    def absorb(self, state: State, newborn: Population, key: Array) -> State:
        memory = state.memory
        rates = _rates(places(newborn.order), self.evaluations(state), state.space.x0.size)
        now = _adapted(memory["distribution"], memory["z"], rates, state.base_sigma)
        if (box := state.space.bounds) is not None:
            # The mirror image is the same distribution, and floats are finer inside the box.
            signs = jnp.where(box.clip(now.mean) == now.mean, 1, -1).astype(now.mean.dtype)
            now = now._replace(mean=Reflect()(now.mean, box), factor=signs[:, None] * now.factor)
        now, converged = self._judged(now, newborn, state)
        spread = now.gain * jnp.sqrt(jnp.sum(now.factor**2) / len(now.mean))

        again = computed_once(converged & self.restarts)
        restart = _fresh(state.space.scatter(key, 2, state.base_sigma)[1])
        return state.replace(population=newborn, sigma_gain=spread).remember(
            distribution=choose(again, restart, now),
            size=jnp.where(again, jnp.minimum(2 * memory["size"], newborn.size), memory["size"]),
            restarts=memory["restarts"] + again,
            record=jnp.where(again, jnp.maximum(memory["record"], now.best), memory["record"]),
            converged=converged,
        )

    def _sized(self, population: Population, state: State) -> Population:
        if self.first_size is None:
            return population
        return population.replace(alive=lax.iota(np.int32, population.size) < state.memory["size"])

    def _judged(
        self, now: _Distribution, newborn: Population, state: State
    ) -> tuple[_Distribution, Array]:
        """Whether the attempt is over. No test depends on the objective's units."""
        dim, score = len(now.mean), newborn.score
        resolution = jnp.finfo(score.dtype).eps if self.resolution is None else self.resolution
        usable = newborn.valid if newborn.violation is None else newborn.violation == 0
        top = computed_once(jnp.max(jnp.where(usable, score, -np.inf)))
        span = computed_once(jnp.max(score) - jnp.min(jnp.where(newborn.valid, score, np.inf)))
        is_hopeless = jnp.any(usable) & (
            _HOPELESS * span < state.memory["record"] - jnp.maximum(top, now.best)
        )
        is_flat = ~(span > 4 * resolution * jnp.abs(jnp.max(score))) | is_hopeless
        is_flat &= jnp.any(usable) | ~jnp.any(newborn.valid)
        now = now._replace(
            best=jnp.maximum(top, now.best),
            best_age=jnp.where(top > now.best, now.age, now.best_age),
            flat_epochs=jnp.where(is_flat, now.flat_epochs + 1, 0),
        )
        reach = computed_once(now.gain * jnp.sqrt(jnp.sum(now.factor**2, axis=1)))
        is_tiny = (reach < 1e-13) | (state.base_sigma * reach <= resolution * jnp.abs(now.mean))
        patience = 30 + now.age // 4 + (20 * dim * math.sqrt(dim)) / self.evaluations(state)
        is_over = jnp.all(is_tiny) | ~(jnp.max(reach) < 1e12) | (now.flat_epochs >= 5)
        return now, is_over | (now.age - now.best_age > patience)


def default_size(dim: int) -> int:
    return 4 + int(3 * math.log(dim))


def _fresh(mean: Array) -> _Distribution:
    zero, never = jnp.zeros_like(mean), jnp.int32(0)
    factor, gain = jnp.eye(len(mean), dtype=mean.dtype), jnp.ones((), mean.dtype)
    return _Distribution(mean, factor, gain, zero, zero, never, -np.inf * gain, never, never)


def _rates(place: Array, size: Number, dim: int) -> _Rates:
    """The tutorial's default parameters, with a weight for each individual by its `place`."""
    dtype = sampling.float_dtype()
    size, in_order = jnp.asarray(size, dtype), jnp.arange(len(place), dtype=dtype)

    def preference(place: Array) -> Array:
        return jnp.where(place < size, jnp.log((size + 1) / (2 * place + 2)), 0)

    good, bad = jnp.maximum(preference(in_order), 0), jnp.maximum(-preference(in_order), 0)
    mass, bad_mass = (jnp.sum(part) ** 2 / jnp.sum(part**2) for part in (good, bad))
    rank_one = 2 / ((dim + 1.3) ** 2 + mass)
    rank_mu = jnp.minimum(1 - rank_one, 2 * (mass - 1.75 + 1 / mass) / ((dim + 2) ** 2 + mass))
    limits = (
        1 + rank_one / rank_mu,
        1 + 2 * bad_mass / (mass + 2),
        (1 - rank_one - rank_mu) / (dim * rank_mu),
    )
    own = computed_once(preference(place.astype(dtype)))
    step = (mass + 2) / (dim + mass + 5)
    return _Rates(
        weights=computed_once(
            own * jnp.where(own > 0, 1 / jnp.sum(good), jnp.min(jnp.stack(limits)) / jnp.sum(bad))
        ),
        mass=mass,
        step=step,
        damping=1 + 2 * jnp.maximum(0, jnp.sqrt((mass - 1) / (dim + 1)) - 1) + step,
        path=(4 + mass / dim) / (dim + 4 + 2 * mass / dim),
        rank_one=rank_one,
        rank_mu=rank_mu,
    )


def _adapted(now: _Distribution, z: Array, rates: _Rates, sigma: Array) -> _Distribution:
    dim, age = z.shape[1], now.age + 1
    move = product(jnp.maximum(rates.weights, 0), z)

    def cumulated(path: Array, rate: Array, move: Array) -> Array:
        return computed_once((1 - rate) * path + jnp.sqrt(rate * (2 - rate) * rates.mass) * move)

    step_path = cumulated(now.step_path, rates.step, move)
    length = computed_once(
        jnp.linalg.norm(step_path) / (math.sqrt(dim) * (1 - 1 / (4 * dim) + 1 / (21 * dim**2)))
    )
    settled = -jnp.expm1(2 * age.astype(z.dtype) * jnp.log1p(-rates.step))
    is_calm = computed_once(length < (1.4 + 2 / (dim + 1)) * jnp.sqrt(settled))
    shape_path = cumulated(now.shape_path, rates.path, jnp.where(is_calm, move, 0))

    # Negative weights are scaled by the step's length, which keeps the covariance positive.
    weights = rates.weights * jnp.where(
        rates.weights < 0, dim / jnp.maximum(jnp.sum(z**2, axis=1), 1e-20), 1
    )
    lost = jnp.where(is_calm, 0, rates.path * (2 - rates.path))
    kept = computed_once(1 - rates.rank_one * (1 - lost) - rates.rank_mu * jnp.sum(rates.weights))
    change = kept * jnp.eye(dim, dtype=z.dtype) + rates.rank_one * jnp.outer(shape_path, shape_path)
    lower, inverse = computed_once(
        cholesky_and_inverse(
            change + rates.rank_mu * product(computed_once(weights[:, None] * z).T, z)
        )
    )
    return now._replace(
        mean=now.mean + sigma * now.gain * product(now.factor, move),
        factor=product(now.factor, lower),
        gain=now.gain * jnp.exp(jnp.minimum(rates.step / rates.damping * (length - 1), 1)),
        step_path=step_path,
        shape_path=product(inverse, shape_path),
        age=age,
    )


def cma_es(
    *, pop_size: int | None = None, sigma: Any = None, restarts: bool = True, doublings: int = 0
) -> CMAES:
    """CMA-ES with negative weights and restarts (Hansen 2016).

    Args:
        pop_size: The number of offspring; by default 4 + 3 ln n.
        sigma: The first step; by default a fifth of the domain.
        restarts: Whether to start again after converging.
        doublings: How many restarts double the population (IPOP). Every epoch then takes the time
            of the largest population, though only the evaluations in use are counted.
    """
    return CMAES(
        pop_size=None if pop_size is None else population_size(pop_size, 2),
        doublings=whole_number("doublings", doublings, 0, 10),
        sigma=step_size(sigma),
        restarts=flag("restarts", restarts),
    )
