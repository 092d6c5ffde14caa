"""Observers that correct by a gain, which is fixed or a function (Obuchowicz 2003, 6.14, 6.15)."""

from typing import Any

import numpy as np
from jax import Array

from jaxevo.engine.linear import product
from jaxevo.errors import UsageError
from jaxevo.fdi.observers.observer import Observer, first_estimate, known
from jaxevo.fdi.observers.system import as_system, matrix


class GainObserver(Observer):
    """x = x- + K e for the prior estimate x- and its output's error e. Trees add to K, row by row.

    Attributes:
        weighting: Makes the residual W e, if it is given.
    """

    gain: Any
    weighting: Any = None

    @property
    def tree_names(self) -> list[str]:
        return [f"K{i + 1}_{j + 1}" for i, j in np.ndindex(self.gain.shape)]

    def innovation(self, state: Array, y: Array) -> Array:
        return y - self.system.measure(state)

    def update(
        self, state: Array, u: Array, y: Array, values: Array
    ) -> tuple[Any, dict[str, Array]]:
        error = self.innovation(state, y)
        gain = self.gain + values.reshape(self.gain.shape) if len(values) else self.gain
        x = state + product(gain, known(error, y))
        residual = error if self.weighting is None else product(self.weighting, error)
        return self.system.step(x, u), {"estimate": x, "residual": residual}


def fixed_gain(system: Any, gain: Any, x0: Any = None) -> GainObserver:
    """`gain` has a row for each state and a column for each output."""
    system = as_system(system)
    if (gain := matrix("gain", gain, system.states)).shape[1] != system.outputs:
        raise UsageError(f"gain needs {system.outputs} columns, not {gain.shape[1]}.")
    return GainObserver(system, gain, start=first_estimate(system, x0))
