"""The two plants of the book's observers, with their misprints corrected."""

from typing import Any, ClassVar

import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.models.plants.plant import Plant


class Bioreactor(Plant):
    """A chemostat with the states biomass and substrate (Obuchowicz 2003, eq. 6.16).

    The input is the rate of dilution, which washes out both.
    """

    ranges: ClassVar[tuple[tuple[float, float], ...]] = ((0.31, 0.45),)
    a: float = 0.55
    b: float = 0.15
    c: float = 0.8
    d: float = 2.0
    e: float = 0.01
    sample_time: float = struct.field(default=0.5, kw_only=True)

    def usual_input(self, samples: int) -> np.ndarray:
        """The book's sine."""
        return 0.38 + 0.07 * np.sin(0.31 * self.sample_time * np.arange(samples))[:, None]

    def start(self, command: Array) -> Any:
        return jnp.stack([jnp.full_like(command[0], level) for level in (0.21, 0.37)])

    def measure(self, state: Any) -> Array:
        return ((state[0] + self.e) * state[1])[None]

    def advance(self, state: Any, u: Array) -> Any:
        biomass, substrate = state
        growth = self.a * biomass * substrate / (substrate + self.b)
        rates = growth - biomass * u[0], (self.c - substrate) * u[0] - self.d * growth
        return state + self.sample_time * jnp.stack(rates)


class InductionMotor(Plant):
    """Two currents, two fluxes and the speed of a motor that starts at rest (eq. 6.39 and 6.40)."""

    inputs: ClassVar[tuple[str, ...]] = ("u1", "u2")
    outputs: ClassVar[tuple[str, ...]] = ("i1", "i2")
    ranges: ClassVar[tuple[tuple[float, float], ...]] = ((-300, 300), (-300, 300))
    stator_resistance: float = 0.18
    rotor_resistance: float = 0.15
    mutual_inductance: float = 0.068
    stator_inductance: float = 0.0699
    rotor_inductance: float = 0.0699
    inertia: float = 0.0586
    load: float = 10.0
    pole_pairs: float = 1.0
    sample_time: float = struct.field(default=1e-4, kw_only=True)

    def usual_input(self, samples: int) -> np.ndarray:
        """The rotating voltage of eq. 6.43."""
        angle = 0.03 * np.arange(samples)
        return 300 * np.stack([np.cos(angle), np.sin(angle)], axis=1)

    def start(self, command: Array) -> Any:
        return jnp.zeros((5, *command.shape[1:]), command.dtype)

    def measure(self, state: Any) -> Array:
        return state[:2]

    def advance(self, state: Any, u: Array) -> Any:
        i1, i2, flux1, flux2, speed = state
        mutual, rotor = self.mutual_inductance, self.rotor_inductance
        decay, turning = self.rotor_resistance / rotor, self.pole_pairs * speed
        leakage = self.stator_inductance - mutual**2 / rotor
        coupling = mutual / (leakage * rotor)
        damping = self.stator_resistance / leakage + coupling * mutual * decay
        torque = self.pole_pairs * mutual / rotor * (flux1 * i2 - flux2 * i1)
        rates = (
            -damping * i1 + coupling * (decay * flux1 + turning * flux2) + u[0] / leakage,
            -damping * i2 + coupling * (decay * flux2 - turning * flux1) + u[1] / leakage,
            decay * (mutual * i1 - flux1) - turning * flux2,
            decay * (mutual * i2 - flux2) + turning * flux1,
            (torque - self.load) / self.inertia,
        )
        return state + self.sample_time * jnp.stack(rates)
