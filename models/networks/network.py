"""What all networks share: named blocks of weights, and their order in one flat vector."""

import dataclasses
import functools
import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import linen
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import whole_number
from jaxevo.engine import sampling
from jaxevo.engine.loops import scan
from jaxevo.errors import UsageError, look_up
from jaxevo.models.networks.cells import Cell, Closed
from jaxevo.tags import stored_as, tag_of

Params = Mapping[str, Array]


class Block(NamedTuple):
    """An array of weights. Those that are not `free` are zero. Random ones are normal."""

    free: np.ndarray
    spread: float
    mean: float = 0.0

    @classmethod
    def full(cls, *shape: int, spread: float, mean: float = 0.0) -> "Block":
        return cls(np.ones(shape, bool), spread, mean)

    def draw(self, key: Array) -> Array:
        return (self.mean + self.spread * sampling.normal(key, self.free.shape)) * self.free


@stored_as("Network", "inputs outputs feedback integrators parent name")
class Network(linen.Module, kw_only=True):
    """A flax module from input signals to output signals. Subclasses write `blocks` and `core`.

    Training works on flat vectors that hold the free weights alone, `size` of them.

    Attributes:
        inputs: The number of input signals.
        outputs: The number of output signals.
        feedback: Whether the outputs of the last sample are further inputs.
        integrators: For each output, the gain of an integrator after it, or 0. Empty for none.
    """

    inputs: int = 1
    outputs: int = 1
    feedback: bool = False
    integrators: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if isinstance(value := getattr(self, field.name), list | tuple):
                object.__setattr__(self, field.name, _frozen(value))
        whole_number("inputs", self.inputs)
        whole_number("outputs", self.outputs)
        if len(self.integrators) not in (0, self.outputs):
            raise UsageError(f"integrators needs a gain for each of the {self.outputs} outputs.")
        super().__post_init__()

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        raise NotImplementedError

    @linen.nowrap
    def core(self, params: Params) -> Cell:
        """The cell, without output feedback and integrators."""
        raise NotImplementedError

    @linen.nowrap
    def structure(self) -> str:
        """A few words on the architecture."""
        raise NotImplementedError

    @linen.compact
    def __call__(self, u: Array) -> Array:
        """The response to `u`, of shape (samples, inputs), from the zero state."""
        params = {name: self.param(name, block.draw) for name, block in self.blocks().items()}
        cell = self.clone(parent=None).cell(self.flatten(params))  # bound, it has no hash
        return scan(cell, cell.rest(), jnp.asarray(u))[1]

    @property
    def shell(self) -> "Network":
        """What is compiled. Networks that differ only in `layout` have the same one."""
        return self

    @property
    def layout(self) -> Any:
        """Structure that is held in arrays, such as a tree's."""
        return None

    @property
    def fan_in(self) -> int:
        return self.inputs + self.outputs * self.feedback

    @property
    def size(self) -> int:
        """The number of free weights."""
        return len(_places(self))

    @property
    def state_size(self) -> int:
        return len(_states(self))

    @linen.nowrap
    def cell(self, weights: Array) -> Cell:
        """The cell for one flat vector; or for a row of each of several, as lanes."""
        self.check_weights(jnp.shape(weights)[-1:])
        if jnp.ndim(weights) > 1:
            return jax.vmap(self.cell, out_axes=-1)(weights)
        core = self.core(self.unflatten(weights))
        if not (self.feedback or any(self.integrators)):
            return core
        zeros = jnp.zeros(self.outputs, weights.dtype)
        return Closed(core, zeros, self.inputs, self.feedback, self.integrators)

    @linen.nowrap
    def check_weights(self, shape: tuple[int, ...]) -> None:
        """Refuses any shape but that of one flat vector."""
        if shape != (self.size,):
            raise UsageError(f"This network has {self.size} weights, not {shape}.")

    @linen.nowrap
    def flatten(self, params: Params) -> Array:
        """The flat vector for flax's `params`."""
        return jnp.concatenate([params[name][b.free] for name, b in self.blocks().items()])

    @linen.nowrap
    def unflatten(self, weights: Any) -> dict[str, Any]:
        """flax's `params` for a flat vector."""
        params, start = {}, 0
        for name, block in self.blocks().items():
            places = np.maximum(start + np.cumsum(block.free) - 1, 0)
            own = weights[start : (start := start + int(block.free.sum()))]
            own = own if block.free.all() else weights[places] * block.free.ravel()
            params[name] = own.reshape(block.free.shape)
        return params

    @linen.nowrap
    def per_weight(self, values: Mapping[str, Any]) -> np.ndarray:
        """A flat vector from a value, or an array that broadcasts, for each block."""
        return np.concatenate(
            [
                np.broadcast_to(values[name], b.free.shape)[b.free]
                for name, b in self.blocks().items()
            ]
        )

    @linen.nowrap
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of each random initial weight."""
        blocks = self.blocks().items()
        mean = self.per_weight({name: block.mean for name, block in blocks})
        return mean, self.per_weight({name: block.spread for name, block in blocks})

    @linen.nowrap
    def random_weights(self, count: int, seed: int | np.random.Generator = 0) -> np.ndarray:
        """`count` flat vectors, one in each row."""
        return np.random.default_rng(seed).normal(*self.prior(), (count, self.size))

    @linen.nowrap
    def places_in(self, other: "Network") -> np.ndarray:
        """For each of these weights its position in `other`'s flat vector, or -1."""
        theirs = _places(other)
        return np.array([theirs.get(label, -1) for label in _places(self)], int)

    @linen.nowrap
    def states_in(self, other: "Network") -> np.ndarray:
        """For each of these states, its position among those of a network that contains this."""
        return np.array([_states(other)[label] for label in _states(self)], int)

    @linen.nowrap
    def as_stored(self) -> dict[str, Any]:
        """The class's tag, and the arguments that make this network."""
        names = [f.name for f in dataclasses.fields(self) if f.name not in ("parent", "name")]
        return {"kind": tag_of(type(self)), **{name: getattr(self, name) for name in names}}

    @staticmethod
    def from_stored(stored: dict[str, Any]) -> "Network":
        importlib.import_module("jaxevo.models.equations.networks")
        kinds, settings = [Network], dict(stored)
        for kind in kinds:
            kinds += kind.__subclasses__()
        make = look_up("network", settings.pop("kind"), {tag_of(kind): kind for kind in kinds})
        return make(**settings, parent=None)

    @linen.nowrap
    def describe(self) -> str:
        extras = ["output feedback"] * self.feedback + ["an integrator"] * any(self.integrators)
        return ", ".join([self.structure(), *extras])


@functools.lru_cache(maxsize=4096)
def _places(network: Network) -> dict[tuple[Any, ...], int]:
    labels = (
        (name, *index)
        for name, block in network.blocks().items()
        for index in np.argwhere(block.free).tolist()
    )
    return {label: place for place, label in enumerate(labels)}


@functools.lru_cache(maxsize=256)
def _states(network: Network) -> dict[tuple[Any, ...], int]:
    rest = jax.eval_shape(lambda: network.cell(jnp.zeros(network.size)).rest())
    leaves = jax.tree.leaves_with_path(rest)
    labels = ((path, unit) for path, leaf in leaves for unit in range(len(leaf)))
    return {label: place for place, label in enumerate(labels)}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
