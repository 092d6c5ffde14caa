"""The extended Kalman filter, and the observer that is blind to unknown inputs."""

from typing import Any

import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_number
from jaxevo.engine.linear import product
from jaxevo.errors import UsageError
from jaxevo.fdi.observers import feasibility
from jaxevo.fdi.observers.derivatives import with_jacobian
from jaxevo.fdi.observers.observer import Observer, first_estimate, known
from jaxevo.fdi.observers.system import System, as_system, covariance, matrix


class _WithCovariance(Observer):
    """Q = q + q_growth e'e I, and R likewise (Obuchowicz 2003, eq. 6.37).

    Two trees add their squares times I (eq. 6.38).
    """

    q: Any
    r: Any
    p0: Any
    q_growth: Any
    r_growth: Any

    @property
    def tree_names(self) -> list[str]:
        return ["q", "r"]

    def _noises(self, error: Array, values: Array) -> tuple[Array, Array]:
        square, own = jnp.sum(error**2), values**2 if len(values) else (0, 0)
        return (
            self.q + (self.q_growth * square + own[0]) * _identity(self.q),
            self.r + (self.r_growth * square + own[1]) * _identity(self.r),
        )


class EKF(_WithCovariance):
    """Its state is the prior estimate and that one's covariance."""

    def begin(self, x: Array) -> Any:
        return x, self.p0

    def innovation(self, state: Any, y: Array) -> Array:
        return y - self.system.measure(state[0])

    def update(self, state: Any, u: Array, y: Array, values: Array) -> tuple[Any, dict[str, Array]]:
        (x, prior), (expected, c) = state, with_jacobian(self.system.measure, state[0])
        error = known(y - expected, y)
        q, r = self._noises(error, values)
        gain, posterior = _corrected(prior, c, r, y)
        x = x + product(gain, error)
        ahead, a = with_jacobian(lambda x: self.system.step(x, u), x)
        details = {"estimate": x, "residual": y - expected, "prior": prior}
        return (ahead, _carried(a, posterior) + q), details


class EUIO(_WithCovariance):
    """The extended unknown input observer (eq. 6.24 and 6.30), for outputs C x.

    Attributes:
        h: H of eq. 6.27, which takes the unknown input's share out of an error.
    """

    c: Any
    h: Any

    def begin(self, x: Array) -> Any:
        # The prediction, the feedback K1 e, P, and whether a step has been made.
        return x, jnp.zeros_like(x), self.p0, jnp.zeros(1, x.dtype)

    def _estimate(self, state: Any, y: Array) -> Array:
        ahead, feedback, _, has_moved = state
        return ahead + feedback + has_moved * product(self.h, known(y - product(self.c, ahead), y))

    def innovation(self, state: Any, y: Array) -> Array:
        return y - product(self.c, self._estimate(state, y))

    def update(self, state: Any, u: Array, y: Array, values: Array) -> tuple[Any, dict[str, Array]]:
        x, residual = self._estimate(state, y), self.innovation(state, y)
        q, r = self._noises(error := known(residual, y), values)
        prior = state[2] + state[3][0] * _carried(self.h, r)
        gain, posterior = _corrected(prior, self.c, r, y)
        ahead, a = with_jacobian(lambda x: self.system.step(x, u), x)
        blind = _identity(prior) - product(self.h, self.c)
        carried = _carried(own := product(blind, a), posterior)
        feedback = product(own, product(gain, error))
        details = {"estimate": x, "residual": residual, "prior": prior}
        details |= {"a": a, "carried": carried, "r": r, "ahead": ahead}
        return (ahead, feedback, carried + _carried(blind, q), jnp.ones_like(state[3])), details


def ekf(
    system: Any,
    q: Any,
    r: Any,
    p0: Any = 1.0,
    x0: Any = None,
    *,
    q_growth: float = 0,
    r_growth: float = 0,
) -> EKF:
    """The extended Kalman filter.

    Args:
        system: A `System`, or a simulated plant.
        q: The covariance of the states' noise: a number, a diagonal or a matrix.
        r: That of the outputs' noise.
        p0: That of the first estimate.
        x0: The first estimate; by default zero.
        q_growth: Adds so many times the squared error of the outputs to q's diagonal (beta_1).
        r_growth: The same for r (beta_2).
    """
    system = as_system(system)
    numbers, start = _checked(system, q, r, p0, q_growth, r_growth), first_estimate(system, x0)
    feasibility.check_detectable(system, start)
    return EKF(system, *numbers, start=start)


def euio(
    system: Any,
    e: Any,
    q: Any,
    r: Any,
    p0: Any = 1.0,
    x0: Any = None,
    *,
    q_growth: float = 0,
    r_growth: float = 0,
) -> EUIO:
    """The observer whose error does not depend on d in x(k+1) = step(x, u) + E d.

    `e` is E, with a column for each unknown input. The rest is as for `ekf`. A design that cannot
    work is refused, with the reason.
    """
    system = as_system(system)
    numbers, start = _checked(system, q, r, p0, q_growth, r_growth), first_estimate(system, x0)
    c, h = feasibility.decoupling(system, matrix("E", e, system.states), start)
    return EUIO(system, *numbers, c, h, start=start)


def uio(
    a: Any, b: Any, c: Any, e: Any, q: Any = 1.0, r: Any = 1.0, p0: Any = 1.0, x0: Any = None
) -> EUIO:
    """`euio` for x(k+1) = A x + B u + E d and y = C x."""
    return euio(System.linear(a, b, c), e, q, r, p0, x0)


def _checked(
    system: System, q: Any, r: Any, p0: Any, *growths: float
) -> tuple[Any, Any, Any, Any, Any]:
    if np.linalg.eigvalsh(r := covariance("r", r, system.outputs))[0] <= 0:
        raise UsageError("r must be positive, or the gain would divide by zero.")
    q, p0 = covariance("q", q, system.states), covariance("p0", p0, system.states)
    return q, r, p0, real_number("q_growth", growths[0], 0), real_number("r_growth", growths[1], 0)


def _corrected(prior: Array, c: Array, r: Array, y: Array) -> tuple[Array, Array]:
    """Kalman's gain, and the covariance in Joseph's form, which stays positive under rounding."""
    c = known(c, y)
    r = jnp.where(_identity(r) > 0, r, known(known(r, y).T, y))
    seen = product(c, prior)
    # Elimination, since LAPACK would take the runs one by one.
    both = jnp.concatenate([product(seen, c.T) + r, seen], axis=1)
    for k, unit in enumerate(np.eye(len(y), dtype=bool)):
        pivot = both[k] / both[k, k]
        both = jnp.where(unit[:, None], pivot[None], both - both[:, k, None] * pivot[None])
    gain = both[:, len(y) :].T
    return gain, _carried(_identity(prior) - product(gain, c), prior) + _carried(gain, r)


def _carried(a: Array, spread: Array) -> Array:
    return product(product(a, spread), a.T)


def _identity(like: Array) -> np.ndarray:
    return np.eye(len(like), dtype=like.dtype)
