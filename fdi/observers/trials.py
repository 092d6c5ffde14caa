"""Simulated runs on which observers are designed and compared."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxevo.checks import real_number, real_numbers, whole_number
from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.loops import compiled
from jaxevo.engine.threads import interruptible
from jaxevo.errors import UsageError, look_up
from jaxevo.fdi.observers.observer import Observer, first_estimate, signals
from jaxevo.fdi.observers.system import System, as_system

# Errors are counted between these powers of ten, and one that is not finite as the larger.
DECADES = 12


class Trials(NamedTuple):
    """The inputs `u`, and for each run the true states `x`, the outputs `y` and a first `guess`."""

    u: np.ndarray
    x: np.ndarray
    y: np.ndarray
    guess: np.ndarray

    def errors(self, observer: Observer) -> np.ndarray:
        """The norm of the state's error, of shape (runs, samples)."""
        with np.errstate(all="ignore"):
            norms = np.linalg.norm(observer.run(self.u, self.y, self.guess).states - self.x, axis=2)
        return np.fmin(norms, 10.0**DECADES).clip(10.0**-DECADES)


def trials(
    system: Any,
    u: Any,
    x0: Any,
    guesses: tuple[Any, Any],
    runs: int = 128,
    *,
    noise: Any = 0.0,
    perturbation: float | dict[str, float] = 0.0,
    disturbance: Any = None,
    seed: int = 0,
) -> Trials:
    """Runs of a system, each with its own noise, parameters and first estimate.

    Args:
        system: A `System`, or a simulated plant.
        u: The inputs, a sample in each row.
        x0: The true first state.
        guesses: The low and the high corner of the box of first estimates.
        runs: How many.
        noise: The deviation of the outputs' noise, for all or for each.
        perturbation: The largest share by which a parameter is off, for all or by name.
        disturbance: E d: what is added to the states in each step, a sample in each row.
        seed: Draws all of those.
    """
    system, runs = as_system(system), whole_number("runs", runs, 1, 10**6)
    u, random = signals("u", u, system.inputs), np.random.default_rng(whole_number("seed", seed, 0))
    shape = len(u), system.states
    pushes = (
        np.zeros(shape) if disturbance is None else signals("disturbance", disturbance, shape[1])
    )
    if u.ndim > 2 or pushes.shape != shape or np.size(noise) not in (1, system.outputs):
        raise UsageError(
            "u and disturbance need a row for each sample, and noise one or a row of numbers."
        )
    shares = (
        perturbation
        if isinstance(perturbation, dict)
        else dict.fromkeys(system.parameters, perturbation)
    )
    if perturbation and not shares:
        raise UsageError("The system has no parameters to perturb. Name them in System.of.")
    varied = {name: np.stack([value] * runs) for name, value in system.parameters.items()}
    for name, share in shares.items():
        own = look_up("parameter", name, varied)
        own *= 1 + real_number("perturbation", share, 0, 1) * random.uniform(-1, 1, own.shape)
    starts = np.tile(first_estimate(system, x0), (runs, 1))
    with jax.enable_x64(True):
        x, y = jax.device_get(interruptible(lambda: _simulated(system, varied, starts, u, pushes)))
    if not np.isfinite(x).all():
        raise UsageError("The simulated system overflows. Check it, or perturb it less.")
    low, high = (
        first_estimate(system, np.resize(c, shape[1]) if np.size(c) == 1 else c) for c in guesses
    )
    y = y + real_numbers("noise", noise, 0) * random.standard_normal(y.shape)
    return Trials(u, x, y, random.uniform(low, high, starts.shape))


@functools.partial(JitAfresh, jit=compiled())
def _simulated(
    nominal: System, varied: dict[str, Array], starts: Array, u: Array, pushes: Array
) -> tuple[Array, Array]:
    def one(parameters: dict[str, Array], start: Array) -> Any:
        system = nominal.replace(parameters=parameters)

        def step(x: Array, sample: tuple[Array, Array]) -> Any:
            return system.step(x, sample[0]) + sample[1], (x, system.measure(x))

        return jax.lax.scan(step, start, (u, pushes))[1]

    return jax.vmap(one)(varied, starts)
