"""A linear residual generator that trades faults against disturbances and noise (section 6.2)."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array
from jax import numpy as jnp

from jaxevo.algorithms import nsga2
from jaxevo.checks import real_number, real_numbers, whole_number
from jaxevo.engine.contracts import Problem
from jaxevo.engine.cores import in_float64_on_cpu
from jaxevo.engine.driver import Task
from jaxevo.engine.population import Evaluation
from jaxevo.engine.single_run import finished
from jaxevo.engine.space import Box, Space
from jaxevo.errors import UsageError
from jaxevo.fdi.observers.feasibility import check_detectable
from jaxevo.fdi.observers.gains import GainObserver
from jaxevo.fdi.observers.system import System, matrix

_FREQUENCIES, _SQUARINGS, _REACH = 48, 8, 2.0


@dataclass(frozen=True)
class ResidualFront:
    """Observers that none beats in all three of the columns of `front`, the best ratio first."""

    front: pd.DataFrame
    observers: list[GainObserver] = field(repr=False)

    def pick(self, point: int = 0) -> GainObserver:
        return self.observers[whole_number("point", point, 0, len(self.observers) - 1)]


class _Tradeoff(Problem):
    """A solution moves the gain from `centre`, in units of `reach`, and holds the weighting.

    `paths` has, for faults, disturbances and noise, C (zI - A)^-1 A and their own open-loop
    responses, over their bands.
    """

    a: Any
    c: Any
    centre: Any
    reach: Any
    paths: Any
    slowest_pole: Any

    def opened(self, x: Any) -> tuple[Any, Any]:
        gain, weighting = x[: self.centre.size], x[self.centre.size :].reshape(-1, len(self.c))
        size = (weighting**2).sum() ** 0.5 + 1e-300
        return self.centre + self.reach * gain.reshape(self.centre.shape), weighting / size

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        return jax.vmap(self._one)(x)

    def _one(self, x: Array) -> Evaluation:
        gain, weighting = self.opened(x)
        loops = jnp.eye(len(self.c)) + jnp.concatenate([loop for loop, _ in self.paths]) @ gain
        closed = jnp.split(jnp.linalg.solve(loops.mT, weighting.T.astype(loops.dtype)).mT, 3)
        faults, disturbances, noise = (
            jnp.sum(jnp.abs(own @ path) ** 2, axis=1)
            for own, (_, path) in zip(closed, self.paths, strict=True)
        )
        squares = [faults.min(), disturbances.sum(axis=1).max(), noise.sum(axis=1).mean()]
        # The root of a high power's norm bounds the spectral radius from above.
        power, radius = self.a - self.a @ gain @ self.c, 1.0
        for k in range(_SQUARINGS + 1):
            size = jnp.linalg.norm(power) + 1e-300
            power, radius = (power / size) @ (power / size), radius * size ** (0.5**k)
        return Evaluation(
            jnp.sqrt(jnp.stack(squares)), violation=jnp.maximum(radius - self.slowest_pole, 0)
        )


def design_residual(
    a: Any,
    b: Any,
    c: Any,
    *,
    faults: Any = None,
    sensor_faults: Any = None,
    disturbances: Any = None,
    noise: Any = 1.0,
    fault_band: tuple[float, float] = (0, 0.01),
    disturbance_band: tuple[float, float] = (0, 0.5),
    residuals: int = 1,
    slowest_pole: float = 0.95,
    generations: int = 200,
    pop_size: int = 100,
    seed: int = 0,
) -> ResidualFront:
    """NSGA-II over the gain K and the weighting W of the residual W (y - C x).

    The plant is x(k+1) = A x + B u + F f + E d and y = C x + G g + v. The objectives are the least
    gain from any one fault in its band, the largest from the disturbances in theirs, and the
    residual's deviation under the noise v. W has norm 1.

    Args:
        a: A, as `b` is B and `c` is C.
        faults: F, with a column for each fault of an actuator or a component.
        sensor_faults: G, likewise.
        disturbances: E.
        noise: The deviation of v, for all outputs or for each.
        fault_band: In cycles a sample, as `disturbance_band` is; 0.5 is the highest.
        residuals: The rows of W.
        slowest_pole: The largest size that a pole of the observer may have.
    """
    from scipy.linalg import solve_discrete_are

    system = System.linear(a, b, c)
    a, c, (outputs, states) = (
        system.parameters["a"],
        system.parameters["c"],
        (system.outputs, system.states),
    )
    check_detectable(system, np.zeros(states))
    f = np.zeros((states, 0)) if faults is None else matrix("faults", faults, states)
    g = (
        np.zeros((outputs, 0))
        if sensor_faults is None
        else matrix("sensor_faults", sensor_faults, outputs)
    )
    e = (
        np.zeros((states, 1))
        if disturbances is None
        else matrix("disturbances", disturbances, states)
    )
    if not (f.size or g.size):
        raise UsageError(
            "Give faults or sensor_faults: the directions that the residual must show."
        )
    v = np.diag(
        matrix("noise", np.resize(noise, outputs) if np.size(noise) == 1 else noise, outputs)[:, 0]
    )

    def path(band: Any, into_states: np.ndarray, into_outputs: np.ndarray) -> Any:
        low, high = real_numbers("A band", band, 0, 0.5)
        # Just off the unit circle, where an integrator has its pole.
        z = (1 + 1e-7) * np.exp(2j * np.pi * np.linspace(low, high, _FREQUENCIES))
        plant = c @ np.linalg.inv(z[:, None, None] * np.eye(states) - a)
        return plant @ a, np.concatenate(
            [plant @ into_states, np.stack([into_outputs] * len(z))], 2
        )

    paths = (
        path(fault_band, f, g),
        path(disturbance_band, e, g[:, :0]),
        path((0.25 / _FREQUENCIES, 0.5 - 0.25 / _FREQUENCIES), f[:, :0], v),
    )
    spread = solve_discrete_are(a.T, c.T, np.eye(states), c @ c.T + 1e-12 * np.eye(outputs))
    kalman = spread @ c.T @ np.linalg.pinv(c @ spread @ c.T + c @ c.T)
    reach = _REACH * np.abs(kalman).max(axis=0) + np.abs(kalman)
    ones = np.ones(kalman.size + whole_number("residuals", residuals, 1, outputs) * outputs)
    box = Box(-ones, ones)
    space = Space(0 * ones, bounds=box, maximize=(True, False, False), domain=box)
    problem = _Tradeoff(
        space, None, a, c, kalman, reach, paths, real_number("slowest_pole", slowest_pole, 0, 1)
    )
    with in_float64_on_cpu():
        task = Task.of(nsga2(pop_size=pop_size), problem, whole_number("generations", generations))
        run = finished(task, seed)
    values, x = (np.asarray(run.result.reported[name]) for name in ("front_value", "front_x"))
    front = (
        pd.DataFrame(values, columns=["faults", "disturbances", "noise"]).dropna().drop_duplicates()
    )
    if front.empty:
        raise UsageError(
            f"No gain was found that keeps the poles within {slowest_pole}. Raise slowest_pole."
        )
    front = front.assign(ratio=front.faults / np.hypot(front.disturbances, front.noise))
    front = front.sort_values("ratio", ascending=False)
    observers = [
        GainObserver(system, *problem.opened(x[i]), start=np.zeros(states)) for i in front.index
    ]
    return ResidualFront(front.reset_index(drop=True).rename_axis("point"), observers)
