"""The cascade network of dynamic neurons."""

from flax import linen

from jaxevo.checks import whole_number
from jaxevo.models.networks.cells import Cell
from jaxevo.models.networks.layers import MOST_ORDER, Layer, Stack, layer_blocks
from jaxevo.models.networks.network import Block, Network, Params
from jaxevo.models.networks.perceptrons import OUTPUT
from jaxevo.tags import stored_as


@stored_as("Cascade", "units order")
class Cascade(Network, kw_only=True):
    """Each hidden neuron sees the inputs and all earlier ones (Obuchowicz 2003, section 5.6.2).

    The linear output neurons see them all.

    Attributes:
        units: The number of hidden neurons.
        order: The order of all filters.

    >>> Cascade(units=3).size
    38
    """

    units: int = 3
    order: int = 2

    def __post_init__(self) -> None:
        whole_number("units", self.units, 0)
        whole_number("order", self.order, 0, MOST_ORDER)
        super().__post_init__()

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        blocks: dict[str, Block] = {}
        for i in range(self.units):
            blocks |= layer_blocks(f"unit{i}", self.fan_in + i, 1, [self.order], True)
        orders = [self.order] * self.outputs
        return blocks | layer_blocks(OUTPUT, self.fan_in + self.units, self.outputs, orders, True)

    @linen.nowrap
    def core(self, params: Params) -> Cell:
        units = (Layer.of(f"unit{i}", params, "tanh") for i in range(self.units))
        return Stack((*units, Layer.of(OUTPUT, params, "linear")), cumulative=True)

    @linen.nowrap
    def structure(self) -> str:
        return f"cascade of {self.units} hidden neurons, order {self.order}"
