"""An algorithm made of operators in named slots."""

from typing import Any, Self

import jax
from jax import Array
from jax import numpy as jnp
from jax.tree_util import Partial

from jaxevo.algorithms.settings import step_in
from jaxevo.engine.arrays import choose, computed_once, take
from jaxevo.engine.contracts import Algorithm, structure_only
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number, Space, static
from jaxevo.engine.threefry import split
from jaxevo.errors import UsageError, unknown_name
from jaxevo.operators.bounds import Clip
from jaxevo.operators.selection import Roulette
from jaxevo.operators.shaping import SHAPINGS
from jaxevo.operators.survival import Generational
from jaxevo.tags import stored_as

# Survival comes first, since it may resize the population that the others prepare for.
_SLOTS = ("survival", "shaping", "selection", "recombination", "mutation", "boundary", "adaptation")
_STARTS = ("mutations", "point", "centre", "scatter")


@stored_as(
    "Evolution",
    "pop_size parents start sigma shaping selection recombination mutation boundary "
    "survival adaptation",
)
class Evolution(Algorithm):
    """Each epoch: shape, select, recombine, mutate, bound; evaluate; survive, adapt.

    A slot holds a function, or a pytree with a `__call__` whose numbers are then leaves. Shaping,
    recombination, mutation and adaptation also take a tuple, applied in order. An operator may
    have `init(key, state)`, to add memory or traits; `update(state)`, called at the end of each
    epoch; and `report(state)`, to add numbers to the result.

    Attributes:
        pop_size: The number of offspring in an epoch (the book's eta or lambda).
        parents: The size of the population, if it differs (mu).
        start: The first epoch evaluates "mutations" of the start, the "point" itself, or the
            "centre" of the problem's region or a "scatter" over it.
        sigma: The mutation step, a number or one for each coordinate. None takes the problem's.
        shaping: `(population, state) -> fitness`. None stands for the problem's.
        selection: `(key, fitness, state, count) -> indices`. With None, each is a parent once.
        recombination: `(key, population, state) -> population`.
        mutation: `(key, population, state) -> population`.
        boundary: `(x, box) -> x`, used if the problem has bounds.
        survival: `(key, newborn, state) -> population`, or the population and the state.
        adaptation: `(state) -> state`.
    """

    pop_size: int = static(default=20)
    parents: int | None = static(default=None)
    start: str = static(default="mutations")
    sigma: Number = None
    shaping: Any = None
    selection: Any = Roulette()
    recombination: Any = ()
    mutation: Any = ()
    boundary: Any = Clip()
    survival: Any = Generational()
    adaptation: Any = ()

    def __post_init__(self) -> None:
        for slot in _SLOTS:
            held = getattr(self, slot)
            wrapped = (
                tuple(map(structure_only, held))
                if isinstance(held, tuple)
                else structure_only(held)
            )
            object.__setattr__(self, slot, wrapped)

    def adding(self, **operators: Any) -> Self:
        """This algorithm with operators appended to slots. Each replaces any of its own class."""
        chains = {}
        for slot, added in operators.items():
            new = {type(operator): operator for operator in chain(added)}
            own = tuple(
                new.pop(type(old), old) if not isinstance(old, Partial) else old
                for old in chain(getattr(self, slot))
            )
            chains[slot] = own + tuple(
                operator for operator in chain(added) if type(operator) in new
            )
        return self.replace(**chains)

    def suited_to(self, space: Space) -> Self:
        shaping = chain(self.shaping)
        is_unshaped = (
            len(shaping) == 1
            and shaping[0] is None
            and not getattr(self.survival, "needs_fitness", False)
        )
        if is_unshaped and (self.selection is None or getattr(self.selection, "by_order", False)):
            shaping = ()
        elif space.objective_shape and any(op is None for op in shaping[:1]):
            raise UsageError("Several objectives need a shaping that turns them into one fitness.")
        shaping = tuple(SHAPINGS[space.fitness] if op is None else op for op in shaping)
        return self.replace(sigma=step_in(space, self.sigma), shaping=shaping)

    @property
    def heavy_tailed(self) -> bool:
        return any(getattr(operator, "heavy_tailed", False) for operator in chain(self.mutation))

    @property
    def keeps_parents(self) -> bool:
        return getattr(self.survival, "keeps_parents", True)

    def evaluations(self, state: State) -> int:
        return self.pop_size

    def report(self, state: State) -> dict[str, Array]:
        return {name: v for report in self._hooks("report") for name, v in report(state).items()}

    def begin(self, space: Space, key: Array) -> State:
        inits, size = self._hooks("init"), self.parents or self.pop_size
        start_key, *keys = split(key, 1 + len(inits))
        if self.start not in _STARTS:
            raise unknown_name("start", self.start, _STARTS)
        if self.start == "scatter":
            x = space.scatter(start_key, size, self.sigma)
        else:
            point = space.centre if self.start == "centre" else space.start(start_key)
            x = jax.tree.map(lambda x: jnp.broadcast_to(x, (size, *x.shape)), point)
        state = State.initial(x, space, self.sigma)
        for init, init_key in zip(inits, keys, strict=True):
            state = init(init_key, state)
        return state

    def propose(self, state: State, key: Array) -> tuple[Population, State]:
        variations = chain(self.recombination) + chain(self.mutation)
        selection_key, *keys = split(key, 1 + len(variations))
        state = state.replace(base_sigma=jnp.asarray(self.sigma, state.base_sigma.dtype))
        fitness, offspring = self.fitness(state), state.population
        if self.selection is not None:
            offspring = take(
                offspring, self.selection(selection_key, fitness, state, self.pop_size)
            )
        if chain(self.recombination):
            offspring = computed_once(offspring)
        for operator, operator_key in zip(variations, keys, strict=True):
            offspring = operator(operator_key, offspring, state)
        if self.start != "mutations" and state.population.size == offspring.size:
            offspring = choose(state.epoch == 0, state.population, offspring)
        x, bounds = offspring.x, state.space.bounds
        x = computed_once(x if bounds is None else self.boundary(x, bounds), on_gpu_too=True)
        return offspring.replace(x=x, alive=None), state.replace(fitness=fitness)

    def absorb(self, state: State, newborn: Population, key: Array) -> State:
        survivors = self.survival(key, newborn, state)
        if isinstance(survivors, tuple):
            survivors, state = survivors
        state = state.replace(population=survivors)
        for operator in (*chain(self.adaptation), *self._hooks("update")):
            state = operator(state)
        return state

    def fitness(self, state: State) -> Array:
        """What selection sees of the population."""
        population = state.population
        if not chain(self.shaping):
            return population.merit
        for operator in chain(self.shaping):
            fitness = jnp.where(population.valid, operator(population, state), -jnp.inf)
            population = population.replace(score=fitness, proportional=None)
        return fitness

    @property
    def operators(self) -> list[Any]:
        return [operator for slot in _SLOTS for operator in chain(getattr(self, slot))]

    def _hooks(self, name: str) -> list[Any]:
        return [getattr(operator, name) for operator in self.operators if hasattr(operator, name)]


def chain(slot: Any) -> tuple[Any, ...]:
    """The operators in a slot."""
    return slot if isinstance(slot, tuple) else (slot,)
