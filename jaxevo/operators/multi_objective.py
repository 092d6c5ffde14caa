"""Shaping and survival for several objectives. One objective is the special case."""

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import pareto
from jaxevo.engine.arrays import fetch
from jaxevo.engine.ordering import count_above, greatest, places
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number, static
from jaxevo.errors import UsageError
from jaxevo.tags import stored_as


def _standing(population: Population, enough: int | None = None) -> tuple[Array, Array]:
    front = pareto.fronts(population.score, population.violation, enough)
    return -front, pareto.crowding(population.score, front)


@stored_as("Crowded")
class Crowded(struct.PyTreeNode):
    """Shaping: better fronts first, and within a front the less crowded (Deb et al. 2002)."""

    def __call__(self, population: Population, state: State) -> Array:
        return (population.size - count_above(_standing(population))).astype(population.score.dtype)


@stored_as("CrowdedSurvival")
class CrowdedSurvival(struct.PyTreeNode):
    """The best of parents and offspring, in the order of `Crowded`."""

    def __call__(self, key: Array, newborn: Population, state: State) -> Population:
        everyone, size = newborn.joined(state.population), state.population.size
        return fetch(everyone, greatest(_standing(everyone, size), size))


@stored_as("Goals", "goals priorities")
class Goals(struct.PyTreeNode):
    """Shaping: by how far goals are missed, the most important first (Ferariu and Marcu 2002).

    Misses of one priority are summed, each over its objective's range in the population. Those who
    tie, such as all who meet every goal, are ranked by the first objective of the top priority.

    Attributes:
        goals: A value for each objective. Where it is NaN or None, the population's mean.
        priorities: A number for each objective; higher matters more. By default all are equal.
    """

    goals: Number = None
    priorities: tuple[int, ...] | None = static(default=None)

    def __call__(self, population: Population, state: State) -> Array:
        scores, valid = pareto.columns(population.score), population.valid
        priorities = self.priorities or (0,) * len(scores)
        given = jnp.full(len(scores), np.nan) if self.goals is None else jnp.ravel(self.goals)
        if {len(priorities), len(given)} != {len(scores)}:
            raise UsageError(
                f"goals and priorities need an entry for each of {len(scores)} objectives."
            )
        given = state.space.signed(given.reshape(state.space.objective_shape)).ravel()
        misses = dict.fromkeys(sorted(set(priorities), reverse=True), jnp.zeros_like(scores[0]))
        for score, goal, priority in zip(scores, given, priorities, strict=True):
            goal = jnp.where(jnp.isnan(goal), jnp.sum(score / jnp.sum(valid), where=valid), goal)
            extent = jnp.max(score) - jnp.min(jnp.where(valid, score, np.inf))
            miss = jnp.maximum(goal - score, 0) / jnp.where(extent > 0, extent, 1)
            misses[priority] += jnp.where(valid, miss, np.inf)
        keys = [*(-miss for miss in misses.values()), scores[priorities.index(max(priorities))]]
        keys = keys if population.violation is None else [-population.violation, *keys]
        return (population.size - count_above(keys)).astype(scores[0].dtype)


@stored_as("ParetoReservation", "inserted")
class ParetoReservation(struct.PyTreeNode):
    """The non-dominated survive first (Tamaki et al. 1996, as Ferariu and Marcu 2002 use it).

    Where there are too many or too few of them, the objectives take turns to choose their best.

    Attributes:
        inserted: How many survivors must be offspring (S_off). By default both compete freely.
    """

    inserted: int | None = static(default=None)

    def __call__(self, key: Array, newborn: Population, state: State) -> Population:
        everyone, size = newborn.joined(state.population), state.population.size
        is_reserved = pareto.non_dominated(everyone.score, everyone.violation) & everyone.valid
        is_young = lax.iota(np.int32, everyone.size) < newborn.size
        group = 2 * is_reserved + (0 if self.inserted is None else is_young)
        scores = pareto.columns(everyone.score)
        feasible = [] if everyone.violation is None else [-everyone.violation]
        first = count_above([group])
        turns = [
            (places([group, *feasible, score, scores[0]]) - first) * len(scores) + i
            for i, score in enumerate(scores)
        ]
        keys = [is_reserved.astype(np.int32), -jnp.min(jnp.stack(turns), axis=0)]
        if self.inserted is None:
            return fetch(everyone, greatest(keys, size))
        young = greatest([key[: newborn.size] for key in keys], self.inserted)
        old = greatest([key[newborn.size :] for key in keys], size - self.inserted)
        return fetch(everyone, jnp.concatenate([young, newborn.size + old]))
