"""The DGNN's three-level chromosome, and the evolution over it (Ferariu and Marcu 2002, sec. 3)."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.algorithms.evolution import Evolution
from jaxevo.algorithms.islands import Islands
from jaxevo.engine import sampling
from jaxevo.engine.arrays import fetch, take
from jaxevo.engine.ordering import greatest
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Box, Space
from jaxevo.engine.threefry import seed_key, split
from jaxevo.models.networks.dgnn import DGNN, FILTERS, GAUSSIAN, HIGHEST_CODE, activity, complexity
from jaxevo.operators.multi_objective import Goals, ParetoReservation
from jaxevo.operators.selection import RankSelection

OBJECTIVES = ("error", "neurons", "connections", "loops", "loop_orders", "other_orders")
_CROSSOVER_RATE, _CHANGED_GENES, _MIGRANT_SHARE = 0.7, 1.5, 0.1


class Genome(NamedTuple):
    """A higher level switches genes of the lower ones off, but they are kept for later.

    Attributes:
        kinds: Level 1, the hidden neurons.
        codes: Level 2, the filters.
        genes: Level 3, all the weights of the host.
    """

    kinds: Any
    codes: dict[str, Any]
    genes: Any

    def active(self) -> Array:
        masks = activity(self.kinds, self.codes, jnp)
        return jnp.concatenate([mask.ravel() for mask in masks.values()])

    def network(self, host: DGNN) -> DGNN:
        codes = tuple(self.codes[name].tolist() for name in FILTERS)
        return host.clone(kinds=self.kinds.tolist(), codes=codes)


def repaired(key: Array, genome: Genome) -> Genome:
    """With a neuron at least; each with its filters and an input; and each input used."""
    (inputs, neurons), keys = genome.codes["synaptic"].shape, split(key, 4)
    chosen = jnp.arange(neurons) == sampling.integers(keys[0], (), neurons)
    kinds = genome.kinds + (chosen & ~genome.kinds.any()) * (
        1 + sampling.integers(keys[1], (), GAUSSIAN)
    )
    codes = genome.codes | {
        name: jnp.maximum(genome.codes[name], 1)
        for name in ("activation", "out_synaptic", "out_activation")
    }
    is_on, synaptic = (kinds > 0)[None], codes["synaptic"]
    drawn = jnp.arange(inputs)[:, None] == sampling.integers(keys[2], (1, neurons), inputs)
    synaptic += drawn & is_on & ~synaptic.any(axis=0, keepdims=True)
    lots = jnp.where(is_on, sampling.uniform(keys[3], synaptic.shape), -1)
    drawn = jnp.arange(neurons)[None] == jnp.argmax(lots, axis=1, keepdims=True)
    synaptic += drawn & ~(synaptic * is_on).any(axis=1, keepdims=True)
    return Genome(kinds, codes | {"synaptic": synaptic}, genome.genes)


class Variation(struct.PyTreeNode):
    """Discrete crossover of the control genes and intermediate crossover of the weights, then
    uniform mutation of each level, then repair. It also draws the first population.

    Attributes:
        ranges: Where weights are drawn.
    """

    ranges: Box

    def init(self, key: Array, state: State) -> State:
        drawing, repair = split(key)
        x = _all_repaired(repair, self._random(drawing, state.population.x))
        return state.replace(population=state.population.replace(x=x))

    def _random(self, key: Array, like: Genome) -> Genome:
        kinds, genes, *keys = split(key, 2 + len(FILTERS))
        codes = {
            name: sampling.integers(own, like.codes[name].shape, HIGHEST_CODE + 1)
            for name, own in zip(FILTERS, keys, strict=True)
        }
        drawn = sampling.integers(kinds, like.kinds.shape, GAUSSIAN + 1)
        return Genome(drawn, codes, self.ranges.sample(genes, like.genes.shape))

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        x, size = population.x, population.size
        crossing, drawing, repair, *keys = split(key, 3 + len(jax.tree.leaves(x)))
        mates, fresh = take(x, jnp.arange(size)[::-1]), self._random(drawing, x)
        crosses = sampling.uniform(crossing, (size, 1)) < _CROSSOVER_RATE
        codes = sum(code[0].size for code in x.codes.values())
        lengths = Genome(4 * x.kinds.shape[1], dict.fromkeys(x.codes, codes), x.genes.shape[1])

        def varied(key: Array, own: Array, mate: Array, new: Array, length: int) -> Array:
            share, chance = sampling.uniform(key, (2, size, own[0].size))
            share = jnp.where(crosses, share, 0).reshape(own.shape)
            is_real = jnp.issubdtype(own.dtype, jnp.floating)
            mixed = own + share * (mate - own) if is_real else jnp.where(share > 0.5, mate, own)
            return jnp.where(chance.reshape(own.shape) < _CHANGED_GENES / length, new, mixed)

        x = jax.tree.map(
            varied, jax.tree.unflatten(jax.tree.structure(x), keys), x, mates, fresh, lengths
        )
        return population.replace(x=_all_repaired(repair, x))


def _all_repaired(key: Array, x: Genome) -> Genome:
    return jax.vmap(repaired)(split(key, len(x.kinds)), x)


def _accuracy(population: Population, state: State) -> Array:
    return population.score[:, 0]


def _most_accurate(key: Array, newborn: Population, state: State) -> Population:
    everyone = newborn.joined(state.population)
    return fetch(everyone, greatest([_accuracy(everyone, state)], newborn.size))


def two_islands(ranges: Box, pop_size: int, interval: int) -> Islands:
    """One that minimises the error alone, and one that weighs all six objectives."""
    half = pop_size // 2
    first = Evolution(
        pop_size=half,
        start="point",
        shaping=_accuracy,
        selection=RankSelection(),
        mutation=Variation(ranges),
        survival=_most_accurate,
    )
    goals = Goals(priorities=(1,) + (0,) * (len(OBJECTIVES) - 1))
    second = first.replace(pop_size=pop_size - half, shaping=goals, survival=ParetoReservation())
    return Islands((first, second), interval, max(round(_MIGRANT_SHARE * half), 1))


class Generation(NamedTuple):
    """The offspring after their local search, their objectives, and the second island's fittest."""

    offspring: Genome
    objectives: np.ndarray
    favourite: Genome
    favourite_objectives: np.ndarray


def generations(
    host: DGNN,
    algorithm: Islands,
    improve: Callable[[Genome, np.ndarray], tuple[Any, Any]],
    seed: int,
) -> Iterator[Generation]:
    """Runs for as long as it is asked.

    `improve` takes the offspring and which of their genes are active, and returns better weights
    and their errors. Those weights replace the active genes, as Lamarck would have it.
    """
    codes = {name: np.zeros(shape, np.int32) for name, shape in host.filter_shapes.items()}
    blank = Genome(np.zeros(len(host.kinds), np.int32), codes, np.zeros(host.size))
    key, space = seed_key(seed), Space(blank, maximize=(False,) * len(OBJECTIVES))
    state = _init(algorithm, space, key)
    while True:
        x, active, state = _ask(algorithm, state, key)
        x, active = jax.device_get((x, active))
        weights, errors = improve(x, active)
        x = x._replace(
            genes=np.where(active & np.isfinite(weights), weights, x.genes).astype(x.genes.dtype)
        )
        state, *news = _tell(algorithm, state, x, np.asarray(errors), key)
        yield Generation(x, *jax.device_get(news))


_init = jax.jit(Islands.init)


@jax.jit
def _ask(algorithm: Islands, state: State, key: Array) -> tuple[Genome, Array, State]:
    x, state = algorithm.ask(state, split(key, 2, state.epoch + 1)[0])
    return x, jax.vmap(Genome.active)(x), state


@jax.jit
def _tell(
    algorithm: Islands, state: State, x: Genome, errors: Array, key: Array
) -> tuple[Any, ...]:
    counts = jax.vmap(lambda one: jnp.stack(complexity(one.kinds, one.codes, jnp)))(x)
    objectives = jnp.concatenate([errors[:, None], counts], axis=1).astype(x.genes.dtype)
    state = state.replace(offspring=state.asked().replace(x=x))
    state = algorithm.tell(state, objectives, split(key, 2, state.epoch + 1)[1])
    second = algorithm.parts(state)[1]
    fittest = take(
        second.population, jnp.argmax(algorithm.suited_to(state.space).members[1].fitness(second))
    )
    return state, objectives, fittest.x, -fittest.score
