"""The two forms of an evolved model (Obuchowicz 2003, sections 6.4 and 6.6)."""

from typing import Any

import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.space import Number, static
from jaxevo.tags import stored_as
from jaxevo.trees import Recurrence

# tanh alone comes too near 1 to bound the state.
LARGEST_POLE = 0.999


@stored_as("_OfStateAndSignals", "origin")
class _OfStateAndSignals(Recurrence):
    """`origin` is added to the variables."""

    origin: Number

    def variables(self, state: Array, sample: Any) -> Array:
        return jnp.concatenate([state, sample["signals"]]) + _column(self.origin, state)


@stored_as("Lagged", "outputs lags")
class Lagged(_OfStateAndSignals):
    """A tree for each output, of the outputs' last `lags` values and the sample's signals (6.7).

    The state holds those values, newest first. Where a sample has `trust`, an output is moved by
    that share towards its target before it is remembered, so a trust of 1 gives one-step errors.
    Trees give the outputs plus their origins.
    """

    outputs: int = static()
    lags: int = static()

    @property
    def dependent(self) -> int:
        return self.outputs * self.lags

    def advance(self, state: Array, sample: Any, values: Array, extras: Array) -> tuple[Any, Array]:
        kept = y = values - _column(self.origin[: self.outputs], values)
        if "trust" in sample:
            kept = y + sample["trust"] * (sample["targets"] - y)
        return jnp.concatenate([kept, state[: -self.outputs]]), y


@stored_as("Diagonal", "states")
class Diagonal(_OfStateAndSignals):
    """x_i(k) = 0.999 tanh(s_i(x(k-1))) x_i(k-1) + h_i(u), and y(k) = C x(k) + c (6.19-6.21).

    The trees are s_1, h_1, s_2 and so on. The extras are the rows of C', then c.
    """

    states: int = static()

    @property
    def dependent(self) -> int:
        return self.states

    def advance(self, state: Array, sample: Any, values: Array, extras: Array) -> tuple[Any, Array]:
        state = LARGEST_POLE * jnp.tanh(values[::2]) * state + values[1::2]
        *rows, offset = extras.reshape(self.states + 1, -1, *extras.shape[1:])
        return state, sum((row * x[None] for row, x in zip(rows, state, strict=True)), offset)


def _column(values: Any, like: Array) -> Any:
    return jnp.expand_dims(values, tuple(np.arange(1, like.ndim))).astype(like.dtype)
