"""Several networks as one."""

import functools
import json
from collections.abc import Sequence

from flax import linen
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.space import static
from jaxevo.models.networks.cells import Cell, State
from jaxevo.models.networks.network import Block, Network, Params
from jaxevo.tags import stored_as


@stored_as("Ensemble", "members averages")
class Ensemble(Network, kw_only=True):
    """Networks that run side by side on the same inputs. Its weights are theirs, in turn.

    Attributes:
        members: Each network as `Network.as_stored` gives it, in JSON. As fields, flax would adopt
            them as submodules.
        averages: Whether the output is their mean. Otherwise each gives some of the outputs.
    """

    members: tuple[str, ...] = ()
    averages: bool = True

    @classmethod
    def average(cls, networks: Sequence[Network]) -> "Ensemble":
        return cls(
            inputs=networks[0].inputs, outputs=networks[0].outputs, members=_as_text(networks)
        )

    @classmethod
    def in_series_parallel(cls, networks: Sequence[Network]) -> "Ensemble":
        """From a network for each output, which takes the inputs and then all the last outputs."""
        count = len(networks)
        sizes = {"inputs": networks[0].inputs - count, "outputs": count}
        return cls(members=_as_text(networks), averages=False, feedback=True, **sizes)  # type: ignore[arg-type]

    @property
    def networks(self) -> list[Network]:
        return [_network(member) for member in self.members]

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        return {f"member{i}": Block.full(n.size, spread=0.5) for i, n in enumerate(self.networks)}

    @linen.nowrap
    def core(self, params: Params) -> Cell:
        cells = tuple(n.cell(params[f"member{i}"]) for i, n in enumerate(self.networks))
        return _SideBySide(cells, self.averages)

    @linen.nowrap
    def structure(self) -> str:
        if self.averages:
            return f"average of {len(self.members)} networks"
        return "; ".join(network.describe() for network in self.networks)


def _as_text(networks: Sequence[Network]) -> tuple[str, ...]:
    return tuple(json.dumps(network.as_stored()) for network in networks)


@functools.lru_cache(maxsize=256)
def _network(member: str) -> Network:
    return Network.from_stored(json.loads(member))


class _SideBySide(Cell):
    cells: tuple[Cell, ...]
    averages: bool = static()

    def rest(self) -> State:
        return tuple(cell.rest() for cell in self.cells)

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        stepped = (cell(own, u) for cell, own in zip(self.cells, state, strict=True))
        states, outputs = zip(*stepped, strict=True)
        if self.averages:
            return states, functools.reduce(jnp.add, outputs) / len(outputs)
        return states, jnp.concatenate(outputs)
