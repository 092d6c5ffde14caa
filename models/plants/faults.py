"""Faults that any plant can be given (Obuchowicz 2003, section 6.1)."""

import dataclasses
from typing import Any, Self

import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_numbers
from jaxevo.engine.space import Number, static
from jaxevo.errors import UsageError, look_up

ACTUATOR, COMPONENT, SENSOR = "actuator", "component", "sensor"


class Fault(struct.PyTreeNode):
    """A change in an input (an actuator), a parameter (a component) or an output (a sensor).

    Its numbers may have a value for each run. The log shows inputs as they were commanded.

    Attributes:
        target: The name of that input, parameter or output.
        size: What is added to it; or for a "gain", the share by which it grows.
        start: The first faulty sample.
        ramp: In how many samples it reaches its size: 0 if abrupt, more if incipient.
        mode: "bias", "gain", or for a signal "stuck", which holds its last sound value.
    """

    target: str = static()
    size: Number = 1.0
    start: Number = 0
    ramp: Number = 0
    mode: str = static(default="bias")

    def checked(self, plant: Any, runs: int) -> Self:
        look_up("fault mode", self.mode, dict.fromkeys(("bias", "gain", "stuck")))
        if self.place_in(plant) == COMPONENT and self.mode == "stuck":
            raise UsageError(f"{self.target} is a parameter, and only a signal can be stuck.")
        numbers = {
            name: real_numbers(name, getattr(self, name), -np.inf if name == "size" else 0)
            for name in ("size", "start", "ramp")
        }
        if any(np.shape(own) not in ((), (runs,)) for own in numbers.values()):
            raise UsageError(f"A fault's numbers need one value, or one for each of {runs} runs.")
        return self.replace(**numbers)

    def place_in(self, plant: Any) -> str:
        places = dict.fromkeys(parameter_names(plant), COMPONENT)
        places |= dict.fromkeys(plant.inputs, ACTUATOR) | dict.fromkeys(plant.outputs, SENSOR)
        return look_up("fault target", self.target, places)

    def applied(self, k: Array, value: Array, last: Any = None) -> Array:
        """`value` under the fault at sample `k`, where it was `last` a sample before."""
        if self.mode == "stuck":
            return jnp.where((k >= self.start) & (k > 0), last, value)
        size = self.size * jnp.clip((k - self.start + 1) / jnp.maximum(self.ramp, 1), 0, 1)
        return value * (1 + size) if self.mode == "gain" else value + size


def parameter_names(plant: Any) -> list[str]:
    fields = (f for f in dataclasses.fields(plant) if f.metadata.get("pytree_node", True))
    return [field.name for field in fields if field.name != "sample_time"]


def with_faults(
    faults: list[Fault], names: tuple[str, ...], k: Array, now: Array, last: Array
) -> Array:
    """Signals with those of the faults that name them."""
    rows = list(now)
    for fault in (fault for fault in faults if fault.target in names):
        place = names.index(fault.target)
        rows[place] = fault.applied(k, rows[place], last[place])
    return jnp.stack(rows)
