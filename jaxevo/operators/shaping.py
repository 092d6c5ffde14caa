"""Fitness shaping: `(population, state) -> fitness`, a weight of at least zero for each individual.

Individuals with bad values get zero. Under constraints, feasibility ranks stand in for values.
"""

import warnings
from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import computed_once
from jaxevo.engine.ordering import count_above
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number
from jaxevo.errors import UsageError
from jaxevo.operators.adaptation import is_trapped
from jaxevo.tags import stored_as

_SCALE = 1 / 16


@stored_as("Raw")
class Raw(struct.PyTreeNode):
    """The objective itself, with negative values as zero (Obuchowicz 2003, Table 1.3)."""

    def __call__(self, population: Population, state: State) -> Array:
        if population.violation is not None:
            return Rank()(population, state)
        if not state.space.maximize:
            raise UsageError(
                "fitness='raw' needs an objective that is maximised. "
                "Use 'scale-free', 'rank' or 'shifted' to minimise."
            )
        return population.raw_fitness()


def uses_raw_fitness(algorithm: Any) -> bool:
    nodes = jax.tree.leaves(algorithm, is_leaf=lambda node: isinstance(node, Raw))
    return any(isinstance(node, Raw) for node in nodes)


def check_selection(algorithm: Any, result: Any) -> None:
    """Warns if a single run under `Raw` has met only negative values."""
    best = result.best_value
    is_known = result.violation is None and not isinstance(best, jax.core.Tracer)
    if is_known and uses_raw_fitness(algorithm) and np.all(np.asarray(best) < 0):
        warn_of_no_selection("the run")


def warn_of_no_selection(runs: str) -> None:
    """For runs under `Raw` whose best value is negative. No earlier check can tell."""
    warnings.warn(
        f"The objective was negative at every point that {runs} tried. fitness='raw' counts such "
        "values as zero, so nothing was selected and the population only drifted. "
        "Use fitness='scale-free', 'rank' or 'shifted'.",
        stacklevel=4,
    )


@stored_as("Shifted")
class Shifted(struct.PyTreeNode):
    """The lead over the worst individual, plus 1 / pop_size^2 (eq. 2.3 and 2.22)."""

    def __call__(self, population: Population, state: State) -> Array:
        return jnp.where(
            population.valid, _scaled_lead(population) + _floor(population) * _SCALE, 0
        )


@stored_as("ScaleFree")
class ScaleFree(struct.PyTreeNode):
    """Shifted, with the lead divided by the population's range, so that units do not matter."""

    def __call__(self, population: Population, state: State) -> Array:
        lead = computed_once(_scaled_lead(population))
        share = lead / jnp.maximum(jnp.max(lead), jnp.finfo(lead.dtype).tiny)
        return jnp.where(population.valid, share + _floor(population), 0)


@stored_as("Rank")
class Rank(struct.PyTreeNode):
    """The rank, from 1 for the worst individual; equal values share their mean rank."""

    def __call__(self, population: Population, state: State) -> Array:
        below, above = (
            count_above([-key for key in population.order]),
            count_above(population.order),
        )
        twice = below + population.size - above + 1 - 2 * jnp.sum(~population.valid)
        return jnp.where(population.valid, twice.astype(population.score.dtype) / 2, 0)


@stored_as("Impatience", "offset always")
class Impatience(struct.PyTreeNode):
    """IP: multiplies fitness by distance from the mean / mean distance + `offset` (eq. 2.9).

    It follows another shaping, and acts only while `TrapTest` finds a trap, unless `always`.
    """

    offset: Number = 1.0
    always: Number = False

    def __call__(self, population: Population, state: State) -> Array:
        offsets = (population.x - population.mean()[None]) / state.proportions[None]
        distance = computed_once(jnp.sqrt(jnp.sum(offsets**2, axis=1)))
        typical = computed_once(population.replace(x=distance[:, None]).mean()[0])
        is_active = (is_trapped(state) | self.always) & (typical > 0)
        return population.raw_fitness() * jnp.where(is_active, distance / typical + self.offset, 1)


def _scaled_lead(population: Population) -> Array:
    # Scaled and capped, so that the difference does not overflow, nor its reciprocal underflow.
    scaled = jnp.minimum(population.merit, jnp.finfo(population.score.dtype).max) * _SCALE
    worst = jnp.min(jnp.where(population.valid, scaled, jnp.inf))
    return jnp.where(population.valid, scaled - worst, 0)


def _floor(population: Population) -> Array:
    return 1 / jnp.asarray(population.count, population.score.dtype) ** 2


SHAPINGS = {"raw": Raw(), "shifted": Shifted(), "rank": Rank(), "scale-free": ScaleFree()}
