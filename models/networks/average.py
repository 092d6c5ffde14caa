"""Several networks as one."""

import functools
import json

from flax import linen
from jax import Array
from jax import numpy as jnp

from jaxevo.models.networks.cells import Cell, State
from jaxevo.models.networks.network import Block, Network, Params


class Average(Network, kw_only=True):
    """The mean output of networks that run side by side. Its weights are theirs, in turn.

    Attributes:
        members: Each network as `Network.as_stored` gives it, in JSON.
    """

    members: tuple[str, ...] = ()

    @classmethod
    def of(cls, networks: list[Network]) -> "Average":
        members = tuple(json.dumps(network.as_stored()) for network in networks)
        return cls(inputs=networks[0].inputs, outputs=networks[0].outputs, members=members)

    @property
    def networks(self) -> list[Network]:
        # As fields, flax would adopt them as submodules.
        return [_network(member) for member in self.members]

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        return {f"member{i}": Block.full(n.size, spread=0.5) for i, n in enumerate(self.networks)}

    @linen.nowrap
    def core(self, params: Params) -> Cell:
        return _Mean(tuple(n.cell(params[f"member{i}"]) for i, n in enumerate(self.networks)))

    @linen.nowrap
    def structure(self) -> str:
        return f"average of {len(self.members)} networks"


@functools.lru_cache(maxsize=256)
def _network(member: str) -> Network:
    return Network.from_stored(json.loads(member))


class _Mean(Cell):
    cells: tuple[Cell, ...]

    def rest(self) -> State:
        return tuple(cell.rest() for cell in self.cells)

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        states, outputs = zip(
            *(cell(own, u) for cell, own in zip(self.cells, state, strict=True)), strict=True
        )
        return states, functools.reduce(jnp.add, outputs) / len(outputs)
