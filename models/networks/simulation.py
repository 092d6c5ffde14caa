"""Simulating one network from the host, in float64 and in chunks of one compiled length."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.cores import in_float64_on_cpu
from jaxevo.engine.loops import compiled, scan
from jaxevo.models.networks.cells import Cell
from jaxevo.models.networks.network import Network
from jaxevo.models.networks.rollouts import flat_state, flat_step, in_lanes, shaped_state

_CHUNK = 512


class _Loose(NamedTuple):
    """A cell and its layout apart, which is how they pass into a compiled program."""

    cell: Cell
    layout: Any

    def wired(self) -> Cell:
        return self.cell.wired(self.layout)


class Simulator:
    """A network with its weights. States are flat vectors, and arrays have a sample in each row."""

    def __init__(self, network: Network, weights: np.ndarray, layout: Any = None) -> None:
        self.network, self.states = network, network.state_size
        with in_float64_on_cpu():
            cell = _cell_of(network.shell, np.asarray(weights, float))
            self._cell = _Loose(cell, jax.device_put(layout or network.layout))

    def run(self, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The outputs from the state `x`."""
        return self._along(x, u, slice(self.states, None))

    def trace(self, x: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state before each sample and after the last, and the outputs."""
        both = self._along(x, u, slice(None))
        return np.vstack([x, both[:, : self.states]]), both[:, self.states :]

    def _along(self, x: np.ndarray, u: np.ndarray, kept: slice) -> np.ndarray:
        parts = []
        with in_float64_on_cpu():
            for start in range(0, max(len(u), 1), _CHUNK):
                chunk = u[start : start + _CHUNK]
                padded = np.zeros((_CHUNK, u.shape[1]))
                padded[: len(chunk)] = chunk
                both = np.asarray(_run(self._cell, x, padded))
                x = both[-1, : self.states]
                parts.append(both[: len(chunk), kept].copy())
        return np.concatenate(parts)

    def step(self, x: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next state and the outputs."""
        with in_float64_on_cpu():
            both = np.asarray(_step(self._cell, x, u))
        return both[: self.states], both[self.states :]

    def ahead(self, states: np.ndarray, u: np.ndarray, horizon: int) -> np.ndarray:
        """For each k, the output at k + `horizon` - 1 in a free run from `states[k]`."""
        parts, u = [], np.pad(u, ((0, _CHUNK + horizon), (0, 0)))
        with in_float64_on_cpu():
            for start in range(0, len(states), _CHUNK):
                lanes = np.resize(states[start : start + _CHUNK], (_CHUNK, self.states))
                inputs = u[start + np.arange(horizon)[:, None] + np.arange(_CHUNK)]
                parts.append(
                    np.asarray(_last_outputs(self._cell, lanes.T, inputs.swapaxes(1, 2))).T
                )
        return np.concatenate(parts)[: len(states)]

    def jacobians(self, x: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, ...]:
        """A, B, C and D at a state and an input."""
        with in_float64_on_cpu():
            by_x, by_u = map(np.asarray, _jacobians(self._cell, x, u))
        return by_x[: self.states], by_u[: self.states], by_x[self.states :], by_u[self.states :]


@compiled(0)
def _cell_of(network: Network, weights: Array) -> Cell:
    return network.cell(weights)


@compiled()
def _run(loose: _Loose, x: Array, u: Array) -> Array:
    cell = loose.wired()

    def step(state: Any, u: Array) -> tuple[Any, Array]:
        state, y = cell(state, u)
        return state, jnp.concatenate([flat_state(state), y])

    return scan(step, shaped_state(cell, x), u)[1]


@compiled()
def _last_outputs(loose: _Loose, x: Array, u: Array) -> Array:
    cell = loose.wired()
    cells = jax.tree.map(lambda leaf: in_lanes(leaf, _CHUNK), cell)
    return scan(cells, shaped_state(cell, x), u)[1][-1]


def _flat_step(loose: _Loose, x: Array, u: Array) -> Array:
    return flat_step(loose.wired(), x, u)


_step = compiled()(_flat_step)
_jacobians = compiled()(jax.jacrev(_flat_step, (1, 2)))
