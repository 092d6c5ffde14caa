"""Survival: `(key, newborn, state) -> population`, with the parents in `state.population`.

An operator that remembers something returns the new state too.
"""

from typing import ClassVar

import jax
import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import choose, computed_once, fetch
from jaxevo.engine.ordering import exceeds, greatest
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number, static
from jaxevo.engine.threefry import split
from jaxevo.tags import stored_as

_CALIBRATION_EPOCHS = 20


@stored_as("Generational")
class Generational(struct.PyTreeNode):
    """The offspring replace their parents."""

    keeps_parents: ClassVar[bool] = False

    def __call__(self, key: Array, newborn: Population, state: State) -> Population:
        return newborn


@stored_as("Best", "elitism")
class Best(struct.PyTreeNode):
    """The best of the offspring and of the `elitism` best parents.

    With no parents this is the (mu, lambda) strategy, and with all of them (mu + lambda).
    """

    elitism: int = static(default=0)

    @property
    def keeps_parents(self) -> bool:
        return self.elitism > 0

    def __call__(self, key: Array, newborn: Population, state: State) -> Population:
        parents = state.population
        if self.elitism:
            elite = (
                parents
                if self.elitism >= parents.size
                else fetch(parents, greatest(parents.order, self.elitism))
            )
            newborn = newborn.joined(elite)
        return fetch(newborn, greatest(newborn.order, parents.size))


@stored_as("Sparring", "opponents")
class Sparring(struct.PyTreeNode):
    """EP's selection: parents and offspring each meet `opponents` (q); the most wins survive.

    Opponents are drawn with replacement, a draw is a win, and ties break at random
    (Obuchowicz 2003, Table 1.2).
    """

    opponents: int = static(default=10)

    def __call__(self, key: Array, newborn: Population, state: State) -> Population:
        everyone, (pairing_key, tie_key) = newborn.joined(state.population), split(key)
        merit = computed_once(everyone.merit)
        rivals = fetch(
            merit, sampling.integers(pairing_key, (self.opponents, everyone.size), everyone.size)
        )
        wins = jnp.where(
            everyone.valid,
            jnp.sum(merit[None] >= rivals, axis=0, dtype=np.int32),
            -1,
        )
        span = 2**31 // (self.opponents + 2)
        standing = wins * span + sampling.integers(tie_key, (everyone.size,), span)
        return fetch(everyone, greatest([standing], newborn.size))


@stored_as("IfBetter", "threshold")
class IfBetter(struct.PyTreeNode):
    """Each offspring replaces the parent in its place if it is better by more than `threshold`.

    With no threshold, an equal one does too.
    """

    threshold: Number | None = None

    def __call__(self, key: Array, newborn: Population, state: State) -> Population:
        parents = state.population
        if self.threshold is None:
            return choose(computed_once(exceeds(parents.order, newborn.order)), parents, newborn)
        handicapped = newborn.replace(score=newborn.score - self.threshold)
        return choose(
            computed_once(exceeds(handicapped.order, parents.order) | ~parents.valid),
            newborn,
            parents,
        )


@stored_as("Metropolis", "temperature relative")
class Metropolis(struct.PyTreeNode):
    """A worse offspring replaces its parent with probability exp(-loss / temperature) (5.6.1.1).

    If `relative`, the unit of temperature is the mean change of value in the first 20 moves.
    """

    temperature: Number
    relative: bool = static(default=False)

    def init(self, key: Array, state: State) -> State:
        zero = jnp.zeros((), state.sigma.dtype)
        return state.remember(changes=zero, changes_seen=zero)

    def __call__(self, key: Array, newborn: Population, state: State) -> tuple[Population, State]:
        change = jnp.abs(newborn.score - state.population.score)
        is_counted = (
            jnp.isfinite(change)
            & (change > 0)
            & (state.memory["changes_seen"] < _CALIBRATION_EPOCHS * newborn.size)
        )
        total = state.memory["changes"] + jnp.sum(jnp.where(is_counted, change, 0))
        seen = state.memory["changes_seen"] + jnp.sum(is_counted, dtype=total.dtype)
        unit = total / jnp.maximum(seen, 1) if self.relative else 1
        tolerance = -self.temperature * unit * jnp.log(sampling.uniform(key, (newborn.size,)))
        return IfBetter(-tolerance)(key, newborn, state), state.remember(
            changes=total, changes_seen=seen
        )


@stored_as("Lifetimes", "lifetime")
class Lifetimes(struct.PyTreeNode):
    """VPS: an individual belongs to up to `lifetime` (tau_max) populations (eq. 2.2).

    Their number is in proportion to its fitness, over the largest fitness seen so far.
    """

    needs_fitness: ClassVar[bool] = True
    lifetime: int = static(default=4)

    def init(self, key: Array, state: State) -> State:
        born = state.population.size
        cohorts = jax.tree.map(lambda a: jnp.concatenate([a] * self.lifetime), state.population)
        population = cohorts.with_traits(life=jnp.zeros(cohorts.size, np.int32)).among(
            jnp.arange(cohorts.size) < born
        )
        return state.replace(population=population).remember(
            top_fitness=jnp.zeros((), state.sigma.dtype)
        )

    def __call__(self, key: Array, newborn: Population, state: State) -> tuple[Population, State]:
        # The youngest cohort comes first. Its fitness was known only once its population was whole.
        parents, fitness = state.population, jnp.maximum(jnp.asarray(state.fitness), 0)
        top = jnp.maximum(state.memory["top_fitness"], jnp.max(fitness))
        granted = jnp.ceil(self.lifetime * (fitness / jnp.where(top > 0, top, 1))).astype(np.int32)
        is_youngest = lax.iota(np.int32, parents.size) < newborn.size
        life = (
            jnp.where(is_youngest, jnp.clip(granted, 1, self.lifetime), parents.traits["life"]) - 1
        )
        older = jax.tree.map(
            lambda a: a[: parents.size - newborn.size],
            parents.with_traits(life=life).among(life > 0),
        )
        return newborn.replace(alive=jnp.ones(newborn.size, bool)).joined(older), state.remember(
            top_fitness=top
        )
