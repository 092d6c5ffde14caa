"""Layered networks: the MLP, the dynamic neuron and the DMLP."""

from typing import Any

from flax import linen

from jaxevo.checks import whole_number
from jaxevo.errors import UsageError, look_up
from jaxevo.models.networks.cells import Cell
from jaxevo.models.networks.layers import ACTIVATIONS, MOST_ORDER, Layer, Stack, layer_blocks
from jaxevo.models.networks.network import Block, Network, Params
from jaxevo.tags import stored_as

OUTPUT = "output"
Orders = tuple[tuple[int, ...], ...]


@stored_as("MLP", "hidden bias activation output")
class MLP(Network, kw_only=True):
    """The static multi-layer perceptron (Obuchowicz 2003, section 5.1.1).

    Attributes:
        hidden: The number of neurons in each hidden layer.
        bias: Whether neurons have a bias.
        activation: "tanh", "logistic" or "linear", for the hidden neurons.
        output: The same for the output neurons.

    >>> MLP(inputs=2, hidden=(7, 4)).size
    58
    """

    hidden: tuple[int, ...] = (5,)
    bias: bool = True
    activation: str = "tanh"
    output: str = "linear"

    def __post_init__(self) -> None:
        if not isinstance(self.hidden, list | tuple):
            raise UsageError(f"hidden lists the layers' sizes, as in (5,), not {self.hidden!r}.")
        for width in self.hidden:
            whole_number("hidden", width)
        for name in (self.activation, self.output):
            look_up("activation", name, ACTIVATIONS)
        super().__post_init__()

    @property
    def widths(self) -> tuple[int, ...]:
        return (*self.hidden, self.outputs)

    @property
    def layer_names(self) -> list[str]:
        return [*(f"hidden{i}" for i in range(len(self.hidden))), OUTPUT]

    @property
    def orders(self) -> Orders | None:
        return None

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        blocks: dict[str, Block] = {}
        for i, name in enumerate(self.layer_names):
            fan_in, orders = (self.fan_in, *self.widths)[i], self.orders[i] if self.orders else None
            blocks |= layer_blocks(name, fan_in, self.widths[i], orders, self.bias)
        return blocks

    @linen.nowrap
    def core(self, params: Params) -> Cell:
        return Stack(
            tuple(
                Layer.of(name, params, self.output if name == OUTPUT else self.activation)
                for name in self.layer_names
            )
        )

    @linen.nowrap
    def structure(self) -> str:
        return f"{type(self).__name__} {'-'.join(map(str, (self.inputs, *self.widths)))}"


@stored_as("DMLP", "order")
class DMLP(MLP, kw_only=True):
    """The MLP of dynamic neurons, each with an IIR filter (section 5.1.3).

    Attributes:
        order: The order of all filters, or a tuple for each layer with an order for each neuron.

    >>> DMLP(hidden=(5,), order=2, bias=False).size
    46
    >>> DMLP(hidden=(2,), order=((2, 0), (1,))).describe()
    'DMLP 1-2-1, orders (2 0) (1)'
    """

    order: Any = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if tuple(map(len, self.orders)) != self.widths:
            raise UsageError(f"order needs tuples of the lengths {self.widths}, not {self.order}.")
        for order in (order for layer in self.orders for order in layer):
            whole_number("order", order, 0, MOST_ORDER)

    @property
    def orders(self) -> Orders:
        if isinstance(self.order, tuple):
            return tuple(layer if isinstance(layer, tuple) else () for layer in self.order)
        return tuple((self.order,) * width for width in self.widths)

    @linen.nowrap
    def structure(self) -> str:
        if len(distinct := {order for layer in self.orders for order in layer}) == 1:
            return f"{super().structure()}, order {distinct.pop()}"
        listed = " ".join(f"({' '.join(map(str, layer))})" for layer in self.orders)
        return f"{super().structure()}, orders {listed}"


@stored_as("DynamicNeuron", "hidden output")
class DynamicNeuron(DMLP, kw_only=True):
    """One dynamic neuron for each output (section 5.1.2).

    >>> DynamicNeuron(inputs=3, order=2, bias=False).size
    9
    """

    hidden: tuple[int, ...] = ()
    output: str = "tanh"
