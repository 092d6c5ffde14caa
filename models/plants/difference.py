"""The book's two difference equations."""

from typing import Any, ClassVar

from jax import Array
from jax import numpy as jnp

from jaxevo.models.plants.plant import Plant


class Narendra(Plant):
    """Narendra and Parthasarathy's plant, from rest (Obuchowicz 2003, eq. 5.31).

    y(k) = (y(k-1) y(k-2) y(k-3) u(k-1) (y(k-3) - 1) + gain u(k)) / (1 + y(k-2)^2 + y(k-3)^2)
    """

    signal: ClassVar[str] = "mixed"
    responds_at_once: ClassVar[bool] = True
    gain: float = 1.0

    def start(self, command: Array) -> Any:
        return (jnp.zeros_like(command),) * 4

    def measure(self, state: Any) -> Array:
        return state[0]

    def advance(self, state: Any, u: Array) -> Any:
        y1, y2, y3, u1 = state
        return (y1 * y2 * y3 * u1 * (y3 - 1) + self.gain * u) / (1 + y2**2 + y3**2), y1, y2, u


class Cubic(Plant):
    """y(k+1) = feedback y(k) / (1 + y(k)^2) + u(k)^3, from rest (eq. 5.50).

    A row pairs u(k) with y(k+1).
    """

    ranges: ClassVar[tuple[tuple[float, float], ...]] = ((-2, 2),)
    signal: ClassVar[str] = "white-noise"
    responds_at_once: ClassVar[bool] = True
    feedback: float = 1.0

    def start(self, command: Array) -> Any:
        return jnp.zeros_like(command)

    def measure(self, state: Any) -> Array:
        return state

    def advance(self, state: Any, u: Array) -> Any:
        return self.feedback * state / (1 + state**2) + u**3
