"""Cells: one time step of a model whose coefficients are already worked out.

Signals lie on the first axis of every array. Further axes are lanes, which hold other networks or
other starts, so one cell serves for a single model and for a population.
"""

import functools
from typing import Any, Self

import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import UNROLLED
from jaxevo.engine.space import static

State = Any


class Cell(struct.PyTreeNode):
    """Subclasses write `rest` and `__call__`."""

    def rest(self) -> State:
        """The zero state."""
        raise NotImplementedError

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        """The next state, and the outputs for the inputs `u`."""
        raise NotImplementedError

    def is_stable(self) -> Any:
        """For each lane. Most cells are stable by construction."""
        return True

    def wired(self, layout: Any) -> Self:
        """The cell of a network's `shell`, with that network's `layout`."""
        return self


def weighted_sums(weights: Array, x: Array) -> Array:
    """The sum over j of `weights[j] * x[j]`, for each unit (Obuchowicz 2003, eq. 5.4)."""
    if len(x) > UNROLLED or x.ndim == 1:
        return jnp.sum(weights * x[:, None], axis=0)
    return functools.reduce(jnp.add, (weights[j] * x[j][None] for j in range(len(x))))


class Closed(Cell):
    """A cell that remembers its outputs, to feed them back or to integrate them.

    Inputs beyond the first `inputs` are the outputs measured one sample earlier. Where they are
    not NaN they replace the remembered ones, which is series-parallel use.

    Attributes:
        feedback: Whether `inner` takes the last outputs after the inputs.
        integrators: For each output, the gain of its integrator, or 0 for none.
    """

    inner: Cell
    zeros: Array
    inputs: int = static()
    feedback: bool = static()
    integrators: tuple[float, ...] = static()

    def rest(self) -> State:
        return self.inner.rest(), self.zeros

    def is_stable(self) -> Any:
        return self.inner.is_stable()

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        own, last = state
        u, measured = u[: self.inputs], u[self.inputs :]
        if len(measured):
            last = jnp.where(jnp.isnan(measured), last, measured)
        own, y = self.inner(own, jnp.concatenate([u, last]) if self.feedback else u)
        if any(self.integrators):
            gain = np.array(self.integrators, y.dtype).reshape(-1, *[1] * (y.ndim - 1))
            y = jnp.where(gain != 0, last + gain * y, y)
        return (own, y), y
