"""Populations that evolve apart, and now and then exchange their best."""

import functools
from typing import Any, Self

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.algorithms.evolution import Evolution
from jaxevo.algorithms.settings import variant_of
from jaxevo.algorithms.soft_selection import esss
from jaxevo.checks import whole_number
from jaxevo.engine.arrays import take, when_any
from jaxevo.engine.contracts import Algorithm
from jaxevo.engine.ordering import greatest
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number, Space, static
from jaxevo.engine.threefry import split
from jaxevo.errors import UsageError
from jaxevo.tags import stored_as

MOST_ISLANDS = 32


@stored_as("Islands", "members interval migrants")
class Islands(Algorithm):
    """A ring of islands. The population is theirs, one after another.

    Attributes:
        members: Each island's algorithm. They may differ, even in what they call fit.
        interval: The epochs between migrations.
        migrants: How many of an island's fittest then replace the next island's least fit.
    """

    members: tuple[Evolution, ...]
    interval: Number = 20
    migrants: int = static(default=2)

    def suited_to(self, space: Space) -> Self:
        return self.replace(members=tuple(member.suited_to(space) for member in self.members))

    @property
    def heavy_tailed(self) -> bool:
        return any(member.heavy_tailed for member in self.members)

    @property
    def keeps_parents(self) -> bool:
        return any(member.keeps_parents for member in self.members)

    def evaluations(self, state: State) -> int:
        return sum(member.pop_size for member in self.members)

    def begin(self, space: Space, key: Array) -> State:
        keys = split(key, len(self.members))
        parts = [member.begin(space, key) for member, key in zip(self.members, keys, strict=True)]
        for part in parts:
            if part.population.alive is not None or part.population.size < self.migrants:
                raise UsageError(
                    f"Each island needs a fixed size of at least migrants={self.migrants}."
                )
        return _whole(State.initial(parts[0].population.x, space, parts[0].base_sigma), parts)

    def parts(self, state: State) -> list[State]:
        """Each island's own state."""
        kept = state.memory["islands"]
        populations = _divided(state.population, [len(part.fitness) for part in kept])
        return [
            part.replace(
                population=own.replace(traits=part.population),
                space=state.space,
                epoch=state.epoch,
                fitness=None,
            )
            for part, own in zip(kept, populations, strict=True)
        ]

    def propose(self, state: State, key: Array) -> tuple[Population, State]:
        keys, asked = split(key, len(self.members)), []
        for member, part, own_key in zip(self.members, self.parts(state), keys, strict=True):
            offspring, part = member.propose(part, own_key)
            asked.append(part.replace(offspring=offspring))
        return _joined([part.asked() for part in asked]), state.remember(asked=asked)

    def absorb(self, state: State, newborn: Population, key: Array) -> State:
        memory, keys = dict(state.memory), split(key, len(self.members))
        cohorts = _divided(newborn, [member.pop_size for member in self.members])
        parts = [
            member.absorb(
                part.replace(offspring=None), own.replace(traits=part.asked().traits), key
            )
            for member, part, own, key in zip(
                self.members, memory.pop("asked"), cohorts, keys, strict=True
            )
        ]
        is_due = (state.epoch + 1) % self.interval == 0
        moved = when_any(is_due, lambda: self._migrated(parts), [p.population for p in parts])
        parts = [part.replace(population=own) for part, own in zip(parts, moved, strict=True)]
        return _whole(state.replace(memory=memory), parts)

    def _migrated(self, parts: list[State]) -> list[Population]:
        fitness = [member.fitness(part) for member, part in zip(self.members, parts, strict=True)]
        populations = []
        for i, part in enumerate(parts):
            coming = take(parts[i - 1].population, greatest([fitness[i - 1]], self.migrants))
            seats = greatest([-fitness[i]], self.migrants)
            # A migrant takes over any traits that its old island did not give it.
            traits = take(part.population.traits, seats)
            coming = coming.replace(traits={n: coming.traits.get(n, t) for n, t in traits.items()})
            populations.append(
                jax.tree.map(lambda a, b, seats=seats: a.at[seats].set(b), part.population, coming)
            )
        return populations


def _joined(populations: list[Population]) -> Population:
    return functools.reduce(Population.joined, (own.replace(traits={}) for own in populations))


def _divided(population: Population, sizes: list[int]) -> list[Population]:
    edges = np.cumsum([0, *sizes])
    return [
        jax.tree.map(lambda a, i=i: a[edges[i] : edges[i + 1]], population)
        for i in range(len(sizes))
    ]


def _whole(state: State, parts: list[State]) -> State:
    """Individuals are held once, in the whole population; each island keeps only their traits."""
    kept = [
        part.replace(
            population=part.population.traits,
            space=None,
            fitness=jnp.zeros((part.population.size, 0)),
        )
        for part in parts
    ]
    return state.replace(population=_joined([part.population for part in parts])).remember(
        islands=kept
    )


@variant_of(esss)  # type: ignore[arg-type]
def islands(algorithm: Any, *, islands: int = 4, interval: int = 20, migrants: int = 1) -> Islands:
    """Copies of an algorithm on a ring of islands, with migration.

    Args:
        algorithm: One for every island, or a list with one for each.
        islands: How many copies.
        interval: The epochs between migrations.
        migrants: How many of an island's fittest replace the next island's least fit.
    """
    is_list = isinstance(algorithm, list | tuple)
    members = (
        tuple(algorithm)
        if is_list
        else (algorithm,) * whole_number("islands", islands, 1, MOST_ISLANDS)
    )
    if not (members and all(isinstance(member, Evolution) for member in members)):
        raise UsageError(
            "Islands take algorithms that select from a population, as `Evolution` does."
        )
    return Islands(members, whole_number("interval", interval), whole_number("migrants", migrants))
