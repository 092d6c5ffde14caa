"""The IIR filter of all networks."""

from collections.abc import Sequence
from typing import Self

from jax import Array
from jax import numpy as jnp

from jaxevo.models.networks.cells import Cell, State

# tanh rounds to 1 for large arguments, which would put a pole on the unit circle.
LARGEST_REFLECTION = 1 - 2.0**-20


class Filter(Cell):
    """A bank of filters in transposed direct form II (Obuchowicz 2003, eq. 5.5).

    Attributes:
        numerator: b_0, and up to b_n, each with a number for each filter.
        denominator: a_1, ..., a_n.
    """

    numerator: tuple[Array, ...]
    denominator: tuple[Array, ...]

    @classmethod
    def stable(cls, taps: Sequence[Array], poles: Sequence[Array]) -> Self:
        """Filters that are stable whatever the numbers, and whose steady gain is the sum of `taps`.

        tanh(`poles`) are reflection coefficients. At second order, a_2 = tanh r_2 and
        a_1 = (1 + a_2) tanh r_1. Trailing zeros in both give the filter of lower order. Holding the
        gain while a pole moves makes the error surface far easier to descend.
        """
        denominator: list[Array] = []
        gain: Array | float = 1.0
        for pole in poles:
            k = LARGEST_REFLECTION * jnp.tanh(pole)
            mirrored = zip(denominator, denominator[::-1], strict=True)
            denominator, gain = [*(a + k * b for a, b in mirrored), k], gain * (1 + k)
        return cls(tuple(gain * tap for tap in taps), tuple(denominator))

    def rest(self) -> State:
        return tuple(map(jnp.zeros_like, self.denominator))

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        first, *later = self.numerator
        y = first * u + state[0] if state else first * u
        fresh = [-a * y for a in self.denominator]
        fresh[: len(later)] = [b * u + own for b, own in zip(later, fresh, strict=False)]
        return (*(new + old for new, old in zip(fresh, state[1:], strict=False)), *fresh[-1:]), y
