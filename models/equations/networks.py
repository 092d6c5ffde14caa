"""Evolved equations as networks, so that they are trained, scored and stored like the others."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import numpy as np
from flax import linen
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.cores import in_float64_on_cpu
from jaxevo.engine.loops import compiled
from jaxevo.engine.space import static
from jaxevo.models.equations.recurrences import Diagonal, Lagged
from jaxevo.models.networks.cells import Cell, State
from jaxevo.models.networks.network import Block, Network, Params
from jaxevo.tags import stored_as
from jaxevo.trees import Grammar, Recurrence
from jaxevo.trees.grammar import EMPTY
from jaxevo.trees.interpreter import execute
from jaxevo.trees.program import gain_places, translate


@stored_as("Evolved", "functions trees nodes gains input_lags origin")
class Evolved(Network, kw_only=True):
    """Trees of the state, the inputs and the inputs' last `input_lags` values.

    Attributes:
        functions: As `Function.as_stored` gives them.
        trees: Each tree's codes in prefix order. Without any, this is a host for others.
        nodes: The room in a tree.
        gains: The number of free gains.
        origin: For each output and then each input, what its trees add to the scaled signal.
    """

    functions: tuple[Any, ...] = ("+", "*", "/")
    trees: tuple[tuple[int, ...], ...] = ()
    nodes: int = 63
    gains: int = 1
    input_lags: int = 1
    origin: tuple[float, ...] = ()

    @property
    def own_states(self) -> int:
        raise NotImplementedError

    @property
    def tree_count(self) -> int:
        raise NotImplementedError

    @linen.nowrap
    def system(self) -> Recurrence:
        raise NotImplementedError

    @property
    def _origins(self) -> tuple[np.ndarray, np.ndarray]:
        """The outputs', and those of the inputs at every lag."""
        origin = np.array(self.origin or [0.0] * (self.outputs + self.inputs))
        return origin[: self.outputs], np.tile(origin[self.outputs :], self.input_lags + 1)

    @property
    def grammar(self) -> Grammar:
        return _grammar(self)

    @property
    def shell(self) -> Self:
        return self.clone(trees=(), origin=())

    @property
    def layout(self) -> Any:
        return _layout(self) if self.trees else None

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        return {"gains": Block.full(self.gains, spread=1.0)}

    @linen.nowrap
    def core(self, params: Params) -> Cell:
        shapes = self.own_states, self.inputs * self.input_lags
        cell = _Trees(self.flatten(params), self.grammar.functions, self.grammar.extras, shapes)
        return cell.wired(self.layout)

    @linen.nowrap
    def holding(self, x: np.ndarray) -> tuple[Self, np.ndarray]:
        """This network with the trees of an individual of its grammar, and their weights."""
        forest = self.grammar.unpack(x)
        trees = tuple(tuple(codes[codes != EMPTY].tolist()) for codes in forest.codes)
        gains = forest.gains[_translated(self.grammar, trees)[1] >= 0]
        return self.clone(trees=trees, gains=len(gains)), np.concatenate([forest.extras, gains])

    @linen.nowrap
    def individual(self, weights: np.ndarray) -> np.ndarray:
        """The inverse of `holding`."""
        grammar, places = self.grammar, _translated(self.grammar, self.trees)[1]
        gains, codes = np.where(places < 0, 1, weights[places]), _padded(self.trees, self.nodes)
        return np.concatenate([codes.ravel(), gains.ravel(), weights[: grammar.extras]])

    @linen.nowrap
    def _size_in_words(self) -> str:
        return f"{sum(map(len, self.trees))} nodes"


@stored_as("NARX", "lags")
class NARX(Evolved, kw_only=True):
    """A tree for each output, which also sees all the outputs' last `lags` values."""

    lags: int = 1

    @property
    def own_states(self) -> int:
        return self.outputs * self.lags

    @property
    def tree_count(self) -> int:
        return self.outputs

    @linen.nowrap
    def system(self) -> Recurrence:
        y, u = self._origins
        return Lagged(np.append(np.tile(y, self.lags), u), self.outputs, self.lags)

    @linen.nowrap
    def structure(self) -> str:
        return f"NARX, {self._size_in_words()}"


@stored_as("StateSpace", "states")
class StateSpace(Evolved, kw_only=True):
    """Two trees for each of `states`, and the matrix C."""

    states: int = 2

    @property
    def own_states(self) -> int:
        return self.states

    @property
    def tree_count(self) -> int:
        return 2 * self.states

    @linen.nowrap
    def system(self) -> Recurrence:
        return Diagonal(np.append(np.zeros(self.states), self._origins[1]), self.states)

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        own = {"c": Block.full(self.states, self.outputs, spread=1.0)}
        return own | {"offset": Block.full(self.outputs, spread=1.0)} | super().blocks()

    @linen.nowrap
    def structure(self) -> str:
        states = f"{self.states} state{'s' * (self.states > 1)}"
        return f"state space, {states} and {self._size_in_words()}"


@stored_as("_Trees", "parameters functions extras shapes layout")
class _Trees(Cell):
    """The program is in a closure, so that it is neither differentiated nor put in lanes."""

    parameters: Array
    functions: tuple[Any, ...] = static()
    extras: int = static()
    shapes: tuple[int, int] = static()
    layout: Callable[[], Any] | None = static(default=None)

    def wired(self, layout: Any) -> Self:
        return self if layout is None else self.replace(layout=lambda: layout)

    def rest(self) -> State:
        lanes, dtype = self.parameters.shape[1:], self.parameters.dtype
        return tuple(jnp.zeros((size, *lanes), dtype) for size in self.shapes)

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        assert self.layout is not None
        (own, past), (program, system) = state, self.layout()
        sample = {"signals": jnp.concatenate([u, past])}
        values = execute(self.functions, program, self.parameters, system.variables(own, sample))
        own, y = system.advance(own, sample, values, self.parameters[: self.extras])
        return (own, sample["signals"][: len(past)]), y


@functools.lru_cache(maxsize=256)
def _grammar(network: Evolved) -> Grammar:
    variables = network.own_states + network.inputs * (network.input_lags + 1)
    extras = network.size - network.gains
    sizes = {"trees": network.tree_count, "nodes": network.nodes, "extras": extras}
    return Grammar.of(variables, network.functions, parameters=network.size, **sizes)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=256)
def _layout(network: Evolved) -> Any:
    return _translated(network.grammar, network.trees)[0], network.system()


def _padded(trees: Sequence[Sequence[int]], nodes: int) -> np.ndarray:
    return np.array([[*codes, *[EMPTY] * (nodes - len(codes))] for codes in trees], np.int32)


def _translated(grammar: Grammar, trees: Sequence[Sequence[int]]) -> Any:
    # The limit plays no part here, and would be a program of its own.
    grammar = grammar.replace(parameters=0)
    with in_float64_on_cpu(), jax.core.eval_context():
        return jax.device_get(_program_and_places(grammar, _padded(trees, grammar.nodes)))


@compiled()
def _program_and_places(grammar: Grammar, codes: Array) -> Any:
    places = gain_places(grammar, codes)
    return translate(grammar, codes, places), places
