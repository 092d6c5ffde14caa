"""Searches that estimate a gradient from probes around one point."""

import math
from typing import Any, Self

import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.algorithms.settings import population_size, step_in, step_size
from jaxevo.engine import sampling
from jaxevo.engine.arrays import choose, computed_once, pair, take
from jaxevo.engine.contracts import Algorithm
from jaxevo.engine.ordering import exceeds
from jaxevo.engine.population import Population, State
from jaxevo.engine.schedules import rate
from jaxevo.engine.space import Number, Space, static
from jaxevo.tags import stored_as


@stored_as("SignedStep", "sigma probe_ratio")
class SignedStep(Algorithm):
    """Algorithm B: probes a random direction, and steps with it or against it (eq. 5.29).

    Attributes:
        sigma: The length of a step (a_k).
        probe_ratio: The length of a probe (c_k), over that of a step.
    """

    sigma: Number = None
    probe_ratio: Number = 1.0

    def suited_to(self, space: Space) -> Self:
        return self.replace(sigma=step_in(space, self.sigma))

    def evaluations(self, state: State) -> int:
        return 2

    def begin(self, space: Space, key: Array) -> State:
        point = space.start(key)
        return State.initial(pair(point, point), space, self.sigma, point=point, step=0 * point)

    def propose(self, state: State, key: Array) -> tuple[Population, State]:
        point = state.memory["point"]
        step = computed_once(self.sigma * sampling.direction(key, point.shape))
        x = state.space.confined(pair(point, point + self.probe_ratio * step))
        state = state.replace(base_sigma=jnp.asarray(self.sigma, step.dtype))
        return Population.unscored(computed_once(x), state.space), state.remember(step=step)

    def absorb(self, state: State, newborn: Population, key: Array) -> State:
        here, probe = ([key[i] for key in newborn.order] for i in (0, 1))
        # On a plateau of bad values it keeps walking.
        sign = jnp.where(
            exceeds(probe, here) | ~newborn.valid[0], 1, -exceeds(here, probe).astype(np.int32)
        )
        point = state.space.confined(
            newborn.x[0] + sign.astype(newborn.x.dtype) * state.memory["step"]
        )
        return state.replace(population=newborn).remember(point=point)


@stored_as("GradientSearch", "pop_size sigma step_factor")
class GradientSearch(Algorithm):
    """Salomon's evolutionary gradient search. Epochs of probes and of two trial steps alternate.

    The probes estimate the gradient. Of a longer and a shorter step along it, the better becomes
    the new point, and its length the new sigma.

    Attributes:
        pop_size: The number of probes.
        sigma: The first step.
        step_factor: The ratio of the longer trial to sigma, and of sigma to the shorter.
    """

    pop_size: int = static(default=20)
    sigma: Number = None
    step_factor: Number = 1.8

    def suited_to(self, space: Space) -> Self:
        return self.replace(sigma=step_in(space, self.sigma))

    @property
    def keeps_parents(self) -> bool:
        return True

    def evaluations(self, state: State) -> Array:
        return jnp.where(
            state.epoch % 2 == 1, self.pop_size, jnp.where(state.epoch == 0, 1, 2)
        ).astype(np.int32)

    def begin(self, space: Space, key: Array) -> State:
        point = space.start(key)
        return State.initial(point[None], space, self.sigma, heading=0 * point)

    def propose(self, state: State, key: Array) -> tuple[Population, State]:
        point, place = state.population.x, lax.iota(np.int32, self.pop_size)
        probes = sampling.normal(key, (self.pop_size, point.size)) / math.sqrt(point.size)
        trials = self._factor(place)[:, None] * state.memory["heading"][None]
        steps = jnp.broadcast_to(state.sigma, probes.shape) * jnp.where(
            state.epoch % 2 == 1, probes, trials
        )
        offspring = Population.unscored(
            computed_once(state.space.confined(point + steps)), state.space
        )
        return offspring.replace(alive=place < self.evaluations(state)), state

    def absorb(self, state: State, newborn: Population, key: Array) -> State:
        parent, newborn = state.population, newborn.replace(alive=None)
        merit = parent.joined(newborn).merit
        known = jnp.where(
            merit > -np.inf, merit, jnp.min(jnp.where(merit > -np.inf, merit, np.inf))
        )
        gains = jnp.nan_to_num(known[1:] / 2 - known[0] / 2, posinf=0, neginf=0)
        gains /= jnp.maximum(jnp.max(jnp.abs(gains)), jnp.finfo(gains.dtype).tiny)
        steps = (newborn.x - parent.x) / jnp.maximum(
            jnp.broadcast_to(state.sigma, parent.x.shape), jnp.finfo(gains.dtype).tiny
        )
        heading = sampling.normalized(jnp.sum(gains[:, None] * steps, axis=0))

        is_probing, better = state.epoch % 2 == 1, newborn.best_index()
        chosen = take(newborn, better[None])
        # With nothing to choose between the trials, the shorter wins once the point is valid.
        is_tie = newborn.score[0] == newborn.score[1]
        factor = self._factor(jnp.where(is_tie, parent.valid[0].astype(np.int32), better))
        gain = jnp.where(
            is_probing | (state.epoch == 0), state.sigma_gain, state.sigma_gain * factor
        )
        stays = is_probing | (parent.valid[0] & ~chosen.valid[0])
        state = state.replace(
            population=choose(stays, parent, chosen), sigma_gain=jnp.clip(gain, 1e-30, 1e6)
        )
        return state.remember(heading=heading)

    def _factor(self, trial: Array) -> Array:
        return jnp.where(trial == 0, self.step_factor, 1 / self.step_factor)


def stochastic_b(*, sigma: Any = None, probe_ratio: Any = 1.0) -> SignedStep:
    """Algorithm B: steps with or against a probed direction (Obuchowicz 2003, eq. 5.29)."""
    return SignedStep(step_size(sigma), rate("probe_ratio", probe_ratio))


def salomon(*, pop_size: int = 20, sigma: Any = None, step_factor: Any = 1.8) -> GradientSearch:
    """Salomon's evolutionary gradient search."""
    return GradientSearch(
        population_size(pop_size, 2), step_size(sigma), rate("step_factor", step_factor, 1)
    )
