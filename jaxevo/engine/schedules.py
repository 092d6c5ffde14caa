"""Numbers that change with the epoch. Any number of an algorithm or a measure may be one."""

from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_number
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import Number, PyTree
from jaxevo.engine.tracing import Traced, traced
from jaxevo.tags import stored_as

PROBE_EPOCHS = np.array([0.0, 1, 3, 10, 30, 100, 300, 1000, 10_000])


@stored_as("Schedule")
class Schedule(struct.PyTreeNode):
    """Subclasses write `__call__`, from the epoch, as a float, to a value."""

    def __call__(self, epoch: Array) -> Array:
        raise NotImplementedError


@stored_as("Linear", "start end duration")
class Linear(Schedule):
    """From `start` to `end` in `duration` epochs, then constant."""

    start: Number
    end: Number
    duration: Number

    def __call__(self, epoch: Array) -> Array:
        return self.start + (self.end - self.start) * jnp.minimum(epoch / self.duration, 1)


@stored_as("Exponential", "start decay hold")
class Exponential(Schedule):
    """`start`, multiplied by `decay` after every `hold` epochs (Obuchowicz 2003, eq. 5.38)."""

    start: Number
    decay: Number
    hold: Number = 1.0

    def __call__(self, epoch: Array) -> Array:
        return self.start * self.decay ** jnp.floor(epoch / self.hold)


@stored_as("Logarithmic", "start hold")
class Logarithmic(Schedule):
    """`start` / (1 + ln n) in the n-th stretch of `hold` epochs (eq. 5.38)."""

    start: Number
    hold: Number = 1.0

    def __call__(self, epoch: Array) -> Array:
        return self.start / (1 + jnp.log1p(jnp.floor(epoch / self.hold)))


@stored_as("_OfFunction", "function")
class _OfFunction(Schedule):
    function: Traced

    def __call__(self, epoch: Array) -> Array:
        return self.function(epoch)


def rate(name: str, value: Any, low: float = 0, high: float = float("inf")) -> Number:
    """A checked number, or a schedule; any function of the epoch, such as optax's, is one."""
    if not callable(value):
        return real_number(name, value, low, high)
    if isinstance(value, Schedule):
        return value
    return _OfFunction(traced(value, "schedule", PROBE_EPOCHS))


def at_epoch(tree: PyTree, epoch: Array | int) -> PyTree:
    """`tree` with each schedule replaced by its value."""

    def value(node: Any) -> Any:
        return (
            jnp.asarray(node(jnp.asarray(epoch, float_dtype())), float_dtype())
            if _is_schedule(node)
            else node
        )

    return jax.tree.map(value, tree, is_leaf=_is_schedule)


def _is_schedule(node: Any) -> bool:
    return isinstance(node, Schedule)
