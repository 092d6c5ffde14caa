"""Why an observer cannot work."""

import functools

import jax
import numpy as np
from jax import Array

from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.cores import in_float64_on_cpu
from jaxevo.engine.loops import compiled
from jaxevo.engine.threads import interruptible
from jaxevo.errors import UsageError
from jaxevo.fdi.observers.derivatives import with_jacobian
from jaxevo.fdi.observers.system import System

_POINTS, _UNSEEN = 24, 1e-10


def decoupling(system: System, e: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """C, and H = E (C E)^+ (Obuchowicz 2003, eq. 6.27)."""
    x, y, _, slopes = _probed(system, start)
    c, rank = slopes[0], np.linalg.matrix_rank
    if not np.allclose(y, x @ c.T, 1e-9, 1e-9):
        raise UsageError("An unknown input observer needs outputs that are linear: y = C x.")
    if rank(c @ e) < rank(e):
        raise UsageError(
            f"The rank condition fails: C E has rank {rank(c @ e)} and E has {rank(e)}, so the "
            "outputs do not show every unknown input in the step in which it acts."
        )
    if rank(e) >= rank(c):
        raise UsageError(
            f"No residual is left: decoupling {rank(e)} unknown inputs uses up all {rank(c)} "
            "outputs, so their error is always zero and corrects nothing. Drop a column of E, or "
            "add a sensor."
        )
    h = e @ np.linalg.pinv(c @ e)
    check_detectable(system, start, np.eye(system.states) - h @ c)
    return c, h


def check_detectable(system: System, start: np.ndarray, blind: np.ndarray | None = None) -> None:
    """Refuses a system in which, wherever it is linearised, a mode neither decays nor shows."""
    worst = []
    for a, c in zip(*_probed(system, start)[2:], strict=True):
        a = a if blind is None else blind @ a
        c = c / (np.linalg.norm(c, axis=1, keepdims=True) + 1e-300)
        hidden = [
            abs(pole)
            for pole in np.linalg.eigvals(a)
            if abs(pole) > 1 - 1e-9
            and np.linalg.svdvals(np.vstack([a - pole * np.eye(len(a)), c]))[-1]
            < _UNSEEN * abs(pole)
        ]
        if not hidden:
            return
        worst.append(max(hidden))
    after = "" if blind is None else " once the unknown inputs are decoupled"
    raise UsageError(
        f"The system is undetectable{after}: a mode of size {min(worst):.3g} does not decay and "
        "does not reach the outputs, so its error cannot be corrected."
    )


def _probed(system: System, start: np.ndarray) -> list[np.ndarray]:
    """States around `start`, their outputs, and the Jacobians A and C there."""
    random, sizes = np.random.default_rng(0), np.geomspace(0.01, 100, _POINTS)[:, None]
    x = start + sizes * random.uniform(0, 1, (_POINTS, system.states))
    u = random.uniform(0, 1, (_POINTS, system.inputs))
    with in_float64_on_cpu():
        found = [x, *jax.device_get(interruptible(lambda: _linearised(system, x, u)))]
    is_finite = np.all([np.isfinite(a).reshape(_POINTS, -1).all(axis=1) for a in found], axis=0)
    if not is_finite.any():
        raise UsageError(
            "The system's derivatives are not finite near x0. Give a usual state as x0."
        )
    return [array[is_finite] for array in found]


@functools.partial(JitAfresh, jit=compiled())
def _linearised(system: System, x: Array, u: Array) -> tuple[Array, ...]:
    def one(x: Array, u: Array) -> tuple[Array, ...]:
        y, c = with_jacobian(system.measure, x)
        return y, with_jacobian(lambda x: system.step(x, u), x)[1], c

    return jax.vmap(one)(x, u)
