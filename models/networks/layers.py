"""Layers of neurons, static or dynamic, and their stacking."""

from collections.abc import Callable, Sequence
from typing import Self

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.space import static
from jaxevo.models.networks.cells import Cell, State, weighted_sums
from jaxevo.models.networks.filters import Filter
from jaxevo.models.networks.network import Block, Params

MOST_ORDER = 16
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "logistic": jax.nn.sigmoid,
    "linear": lambda x: x,
}


def layer_blocks(
    name: str, fan_in: int, units: int, orders: Sequence[int] | None, bias: bool
) -> dict[str, Block]:
    """The weights of a layer: static if `orders` is None, else with an order for each unit."""
    blocks = {"weights": Block.full(fan_in, units, spread=fan_in**-0.5)}
    if orders is not None:
        is_used = np.arange(max(orders) + 1)[:, None] <= np.array(orders)
        blocks["taps"] = Block(is_used, spread=0.7)
        if max(orders):
            blocks["poles"] = Block(is_used[1:], spread=0.5)
        blocks["slope"] = Block.full(units, spread=0.1, mean=1.0)
    if bias:
        blocks["bias"] = Block.full(units, spread=0.5)
    return {f"{name}_{kind}": block for kind, block in blocks.items()}


class Layer(Cell):
    """Neurons: a weighted sum, a filter, a bias and an activation (Obuchowicz 2003, 5.4-5.6).

    The slope lambda is a factor of the filter's numerator.
    """

    weights: Array
    filter: Filter | None
    bias: Array | None
    activation: str = static()

    @classmethod
    def of(cls, name: str, params: Params, activation: str) -> Self:
        dynamics = None
        if (taps := params.get(f"{name}_taps")) is not None:
            taps = taps * params[f"{name}_slope"][None]
            dynamics = Filter.stable(list(taps), list(params.get(f"{name}_poles", ())))
        return cls(params[f"{name}_weights"], dynamics, params.get(f"{name}_bias"), activation)

    def rest(self) -> State:
        return () if self.filter is None else self.filter.rest()

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        x = weighted_sums(self.weights, u)
        if self.filter is not None:
            state, x = self.filter(state, x)
        return state, ACTIVATIONS[self.activation](x if self.bias is None else x + self.bias)


class Stack(Cell):
    """Layers in turn. If `cumulative`, each sees the inputs and all earlier layers."""

    layers: tuple[Layer, ...]
    cumulative: bool = static(default=False)

    def rest(self) -> State:
        # The last apart, so that its states keep their names as hidden layers are added.
        return tuple(layer.rest() for layer in self.layers[:-1]), self.layers[-1].rest()

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        states = []
        for layer, own in zip(self.layers, (*state[0], state[1]), strict=True):
            own, y = layer(own, u)
            u = jnp.concatenate([u, y]) if self.cumulative else y
            states.append(own)
        return (tuple(states[:-1]), states[-1]), y
