"""Keeping solutions inside a box: `(x, box) -> x`."""

from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.space import Box
from jaxevo.tags import stored_as


@stored_as("Clip")
class Clip(struct.PyTreeNode):
    """Moves a coordinate that left the box onto the bound, so an optimum there is hit exactly."""

    def __call__(self, x: Array, box: Box) -> Array:
        return box.clip(x)


@stored_as("Reflect")
class Reflect(struct.PyTreeNode):
    """Mirrors a coordinate at the bounds, as often as it takes."""

    def __call__(self, x: Array, box: Box) -> Array:
        excess = x - box.clip(x)
        width = jnp.broadcast_to(box.high - box.low, x.shape)
        # An open side has an infinite width, and the excess is then only mirrored.
        turned = _remainder(jnp.abs(excess), 2 * width)
        return box.clip(box.clip(x) - jnp.sign(excess) * jnp.minimum(turned, 2 * width - turned))


@stored_as("Wrap")
class Wrap(struct.PyTreeNode):
    """Lets a coordinate that leaves on one side enter on the other; an open box clips."""

    def __call__(self, x: Array, box: Box) -> Array:
        low, width = (jnp.broadcast_to(limit, x.shape) for limit in (box.low, box.high - box.low))
        wraps = (box.clip(x) != x) & jnp.isfinite(width)
        return box.clip(jnp.where(wraps, low + _remainder(x - low, width), x))


def _remainder(value: Array, period: Array) -> Array:
    # `%` is a scalar library call on a CPU.
    turns = jnp.where(period > 0, jnp.floor(value / period), 0)
    return value - jnp.where(turns == 0, 0, turns * period)


BOUNDARIES = {"clip": Clip(), "reflect": Reflect(), "wrap": Wrap()}
