"""Observers beside filterpy and plain JAX, and detectors on logs of growing size."""

import functools
import tempfile
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import numpy as jnp

from benchmarks.common import print_table, seconds
from benchmarks.speed.command_line import measure
from jaxevo import fdi
from jaxevo.engine.backend import on_cpu
from jaxevo.models.plants import Bioreactor, InductionMotor, ThreeTank

# A plant, its true start, runs and samples. Nothing was tuned on the last two.
CASES = [
    (Bioreactor(), [0.21, 0.37], 4096, 200),
    (InductionMotor(), np.zeros(5), 1024, 1000),
    (InductionMotor(), np.zeros(5), 100, 5000),
    (ThreeTank(), [35, 17, 26], 2000, 300),
]
_Q, _R = 1e-4, 1e-2


def _plain(system: fdi.System, u: Any, y: Any, start: Any) -> Any:
    def step(state: Any, sample: Any) -> Any:
        (x, p), (u, y), identity = state, sample, jnp.eye(len(start))
        c, r = jax.jacfwd(system.measure)(x), _R * jnp.eye(len(y))
        gain = jnp.linalg.solve(c @ p @ c.T + r, c @ p).T
        x, kept = x + gain @ (y - system.measure(x)), identity - gain @ c
        p, a = kept @ p @ kept.T + gain @ r @ gain.T, jax.jacfwd(system.step)(x, u)
        return (system.step(x, u), a @ p @ a.T + _Q * identity), x

    return jax.lax.scan(step, (start, jnp.eye(len(start))), (u, y))[1]


def _filterpy(system: fdi.System, u: np.ndarray, y: np.ndarray, start: np.ndarray) -> Any:
    """Its own algebra alone: the plant's functions and Jacobians cost it nothing."""
    from filterpy.kalman import ExtendedKalmanFilter

    peer = ExtendedKalmanFilter(system.states, system.outputs)
    peer.F, peer.x = 0.9 * np.eye(system.states), start
    c = np.eye(system.outputs, system.states)

    def work() -> None:
        for row in y:
            peer.update(row, lambda _: c, lambda _: y[0])
            peer.predict()

    return work


def rollouts(quick: bool) -> None:
    rows = []
    for plant, start, count, samples in [(*CASES[0][:2], 8, 10)] if quick else CASES:
        system, count = fdi.System.of_plant(plant), count * (1 if on_cpu() else 64)
        u = (
            plant.usual_input(samples)
            if hasattr(plant, "usual_input")
            else plant.excitation(samples)
        )
        runs = fdi.trials(system, u, start, (start, np.add(start, 0.1)), count, noise=0.01)
        arrays, steps = (runs.u, runs.y, runs.guess), count * samples
        ours = functools.partial(fdi.ekf(system, _Q, _R, 1, start).run, *arrays)
        first, own = seconds(ours), seconds(ours, 5)
        with jax.enable_x64(True):
            plain = jax.jit(jax.vmap(functools.partial(_plain, system), (None, 0, 0)))
            assert np.isclose(plain(*arrays), ours().states, 1e-5, 1e-6).mean() > 0.99
            theirs = seconds(functools.partial(plain, *arrays), 3)
        one_by_one = seconds(_filterpy(system, runs.u, runs.y[0], runs.guess[0]), 3) * count
        row = {"plant": type(plant).__name__, "runs": count, "samples": samples}
        row |= {"million steps/s": steps / own / 1e6, "compile s": first - own}
        rows.append(row | {"× plain JAX": theirs / own, "× filterpy": one_by_one / own})  # noqa: RUF001
    print_table("The EKF in float64", rows)


def monitors(quick: bool) -> None:
    rows = []
    for samples, signals in (
        [(500, 8)] if quick else [(500, 52), (5000, 52), (5000, 200), (100_000, 12), (10**6, 12)]
    ):
        random = np.random.default_rng(0)
        causes = pd.DataFrame(random.normal(size=(samples, 5))).ewm(span=10).mean().to_numpy()
        values = causes @ random.normal(size=(5, signals)) + random.normal(
            0, 0.2, (samples, signals)
        )
        with tempfile.TemporaryDirectory() as folder:
            log, detector = f"{folder}/log.csv", f"{folder}/detector"
            pd.DataFrame(values).add_prefix("s").to_csv(log, index=False, float_format="%.5f")
            row: dict[str, Any] = {"rows": f"{samples:,}", "signals": signals}
            for name, command in {
                "fit": f"monitor fit {log} --out {detector}",
                "run": f"monitor run {detector} {log} --out FOLDER",
                "with a report": f"monitor run {detector} {log} --report FOLDER",
            }.items():
                measured = measure(command)
                row[name] = f"{measured['seconds']:.1f} s, {measured['peak MB']:,.0f} MB"
            rows.append(row)
    print_table("jaxevo monitor, with start-up", rows)
