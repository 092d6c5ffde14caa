"""Problems with several objectives: ZDT (Zitzler et al. 2000) and DTLZ (Deb et al. 2005)."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import whole_number
from jaxevo.engine.contracts import as_arrays
from jaxevo.engine.elementary import cos_of_turns
from jaxevo.problems.conditions import conditions
from jaxevo.problems.functions import Formula, reference_point
from jaxevo.problems.spaces import LARGEST_DIMENSION, user_space
from jaxevo.tags import stored_as


@stored_as("_Tradeoff", "reference")
class _Tradeoff(Formula):
    reference: Any = struct.field(default=None, kw_only=True)

    def without_measuring(self) -> "_Tradeoff":
        bound: Any = self.function
        suite = next(
            s for s in TRADEOFFS.values() if (s.formula, s.number) == (bound.func, *bound.args)
        )
        return self.replace(
            reference=as_arrays(suite.default_reference(*self.space.objective_shape))
        )


def _zdt(number: int, x: Array, objectives: int) -> Array:
    first, rest = x[0], x[1:]
    if number == 4:
        g = 1 + jnp.sum(10 + rest**2 - 10 * cos_of_turns(2 * rest))
    else:
        g = 1 + 9 * (jnp.sqrt(jnp.sqrt(jnp.mean(rest))) if number == 6 else jnp.mean(rest))
    if number == 6:
        first = 1 - jnp.exp(-4 * first) * jnp.sin(6 * np.pi * first) ** 6
    shape = (first / g) ** 2 if number in (2, 6) else jnp.sqrt(first / g)
    ripple = first * jnp.sin(10 * np.pi * first) if number == 3 else 0
    return jnp.stack([first, g * (1 - shape) - ripple])


def _dtlz(number: int, x: Array, objectives: int) -> Array:
    position, rest = x[: objectives - 1], x[objectives - 1 :] - 0.5
    is_rugged = number in (1, 3)
    g = 100 * jnp.sum(1 + rest**2 - cos_of_turns(10 * rest)) if is_rugged else jnp.sum(rest**2)
    turned = position ** (100 if number == 4 else 1)
    # As a sine, the cosine is exactly 0 at the end. Just below 0 it would reward a large g.
    sines = jnp.sin(np.pi / 2 * (1 - turned)), jnp.sin(np.pi / 2 * turned)
    along, across = (position, 1 - position) if number == 1 else sines
    left, values = (1 + g) / (2 if number == 1 else 1), list[Array]()
    for i in range(objectives - 1):
        values, left = [left * across[i], *values], left * along[i]
    return jnp.stack([left, *values])


@functools.cache
def _bound(formula: Callable[..., Array], number: int, objectives: int) -> Callable[[Array], Array]:
    """The same object each time, so that equal problems share a compiled program."""
    return functools.partial(formula, number, objectives=objectives)


@dataclass(frozen=True)
class Suite:
    """One member of a suite. All objectives are minimised, within the bounds of its definition.

    Attributes:
        spare: By how many the default `dim` exceeds the number of objectives.
        nadir: Each objective's worst value on the true front.
    """

    formula: Callable[..., Array]
    number: int
    spare: int
    nadir: float = 1.0

    def __call__(
        self,
        dim: int | None = None,
        objectives: int | None = None,
        reference: Any = None,
        constraints: Any = None,
    ) -> Formula:
        """The problem. The hypervolume's `reference` is by default 1.1 times the nadir."""
        fewest, most = (2, 2) if self.formula is _zdt else (2, 20)
        count = whole_number(
            "objectives", min(3, most) if objectives is None else objectives, fewest, most
        )
        size = whole_number(
            "dim", count + self.spare if dim is None else dim, count, LARGEST_DIMENSION
        )
        rest = (-5, 5) if (self.formula, self.number) == (_zdt, 4) else (0, 1)
        space = user_space(size, None, [(0, 1)] + [rest] * (size - 1), (False,) * count)
        corner = reference_point(reference, count)
        if corner is None:
            corner = self.default_reference(count)
        fields = conditions(space, constraints, None, None)
        function = _bound(self.formula, self.number, count)
        return _Tradeoff(space, None, function, reference=corner, **fields)

    def default_reference(self, objectives: int) -> np.ndarray | None:
        is_cheap = objectives <= _MOST_FOR_DEFAULT_HYPERVOLUME
        return np.full(objectives, 1.1 * self.nadir) if is_cheap else None


_MOST_FOR_DEFAULT_HYPERVOLUME = 4
TRADEOFFS = {
    **{f"zdt{n}": Suite(_zdt, n, 28 if n <= 3 else 8) for n in (1, 2, 3, 4, 6)},
    "dtlz1": Suite(_dtlz, 1, 4, nadir=0.5),
    **{f"dtlz{n}": Suite(_dtlz, n, 9) for n in (2, 3, 4)},
}
