"""Selection among neighbours (Obuchowicz 2003, section 2.2.2)."""

import jax
import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, take
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number
from jaxevo.engine.threefry import split
from jaxevo.operators.selection import Uniform, tickets
from jaxevo.tags import stored_as

_PAIRS_AT_ONCE = 2**20


@stored_as("LocalSelection", "radius local_epochs global_epochs")
class LocalSelection(struct.PyTreeNode):
    """LS: a roulette among those within `radius` (rho) of each individual (eq. 2.5, 2.6).

    The default radius is two mutation steps. With `global_epochs` it is MS: that many epochs of
    global selection follow every `local_epochs`. With `OwnRadius` among the mutations it is ALS.
    """

    radius: Number | None = None
    local_epochs: Number = 1
    global_epochs: Number = 0

    def __call__(self, key: Array, fitness: Array, state: State, count: int) -> Array:
        population = state.population
        # Selection in `ask` ends the epoch before, in the book's count.
        is_local = (state.epoch - 1) % (self.local_epochs + self.global_epochs) < self.local_epochs
        radius = population.traits.get("radius", _radius(self.radius, state))
        reach = jnp.broadcast_to(jnp.where(is_local, radius, np.inf), population.size)
        x = computed_once(population.x / state.proportions[None])
        centres, (centre_key, ticket_key) = (x, reach), split(key)
        if population.alive is not None or count != population.size:
            centres = take(centres, Uniform()(centre_key, fitness, state, count))
        fitness = computed_once(fitness)

        def choose_near(centre: tuple[Array, Array, Array]) -> Array:
            point, reach, chance = centre
            is_near = computed_once(jnp.sum((x - point[None]) ** 2, axis=1)) <= reach**2
            own = computed_once(tickets(jnp.where(is_near, fitness, 0), is_near & population.valid))
            return _holder(own, chance)

        each = (*centres, sampling.uniform(ticket_key, (count,)))
        if count * population.size <= _PAIRS_AT_ONCE:
            return jax.vmap(choose_near)(each)
        return lax.map(choose_near, each, batch_size=max(_PAIRS_AT_ONCE // population.size, 1))


def _holder(held: Array, chance: Array) -> Array:
    """Whose is the ticket at `chance` of the total, by bisection on partial sums."""
    total = computed_once(jnp.sum(held, dtype=np.int32))
    ticket = jnp.minimum((chance * total).astype(np.int32), total - 1)
    place, index = lax.iota(np.int32, len(held)), jnp.int32(0)
    for power in reversed(range((len(held) - 1).bit_length())):
        before = jnp.sum(jnp.where(place < index + 2**power, held, 0), dtype=np.int32)
        index = computed_once(jnp.where(before <= ticket, index + 2**power, index))
    return index


@stored_as("OwnRadius", "radius")
class OwnRadius(struct.PyTreeNode):
    """ALS: each individual has a mutating radius, at first below `radius` (eq. 2.7, 2.8)."""

    radius: Number | None = None

    def init(self, key: Array, state: State) -> State:
        radii = _radius(self.radius, state) * sampling.uniform(key, (state.population.size,))
        return state.replace(population=state.population.with_traits(radius=radii))

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        step = jnp.mean(state.sigma) * sampling.normal(key, (population.size,))
        return population.with_traits(radius=jnp.abs(population.traits["radius"] + step))


def _radius(given: Number | None, state: State) -> Array:
    return 2 * state.space.dim**0.5 * state.deviation if given is None else given
