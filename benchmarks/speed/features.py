"""Every public feature, cold and warm, at a usual size and at ten times that.

Nothing was tuned on these shapes or data. Each case runs in a process of its own.
"""

import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from jax import numpy as jnp
from scipy.signal import lfilter

import jaxevo as je
from benchmarks.common import print_table, seconds
from benchmarks.speed.command_line import measure
from jaxevo import fdi, models

Work = Callable[[], Any]
SIGNALS = {"inputs": ["feed", "air"], "outputs": ["heat"]}


def furnace(samples: int) -> pd.DataFrame:
    random = np.random.default_rng(samples)
    feed, air = (models.plants.signals.steps(samples, random, hold) for hold in (25, 40))
    heat = lfilter([0, 0, 0.05, 0.03], [1, -1.4, 0.48], np.tanh(feed + 0.6 * air * feed))
    return pd.DataFrame(
        {"feed": feed, "air": air, "heat": 700 + 90 * heat + random.normal(size=samples)}
    )


def _sweep(runs: int) -> Any:
    return je.sweep(["es", "de"], "rastrigin", dim=7, runs=runs, epochs=150, progress=False)


def _model(size: int) -> tuple[Any, pd.DataFrame]:
    return models.identify(furnace(600), family="linear", **SIGNALS), furnace(size)


def _reactor(runs: int) -> tuple[Any, Any]:
    plant = models.plants.Bioreactor(a=0.6)
    return plant, fdi.trials(plant, plant.excitation(120), [0.2, 0.3], (0, 1), runs, noise=0.01)


def _regression(rows: int) -> Work:
    x = np.random.default_rng(0).uniform(0.5, 2, (rows, 6))
    return lambda: models.SymbolicRegressor().fit(
        x[:, :5], np.log(x[:, 0] + x[:, 1] ** 2) + 0.01 * x[:, 5]
    )


def _evaluation(runs: int) -> Work:
    plant = models.plants.TwoTank()
    detector = fdi.fit_detector(plant.log(900, noise=0.1), inputs="q1", generators="linear")
    return lambda: fdi.evaluate(
        detector, plant, {"leak": fdi.Fault("leak1", 0.1)}, runs=runs, noise=0.1
    )


def _given(prepare: Callable[[int], Any], use: Callable[[Any], Any]) -> Callable[[int], Work]:
    return lambda size: lambda ready=prepare(size): use(ready)  # noqa: B008


def _identify(family: str) -> Callable[[int], Work]:
    return _given(
        furnace, lambda log: models.identify(log, family=family, effort="quick", **SIGNALS)
    )


def _detector(size: int) -> tuple[Any, pd.DataFrame]:
    return fdi.fit_detector(furnace(900), inputs=["feed", "air"], generators="linear"), furnace(
        size
    )


# The usual size, what it counts, and what makes the work from a size.
PYTHON: dict[str, tuple[int, str, Callable[[int], Work]]] = {
    "sweep": (1000, "runs", _given(int, _sweep)),
    "summarize, compare": (
        1000,
        "runs",
        _given(_sweep, lambda r: (je.summarize(r), je.compare(r, "algorithm"))),
    ),
    "minimize": (
        20_000,
        "evaluations",
        _given(
            int,
            lambda n: je.minimize(
                lambda x: jnp.sum(jnp.abs(x) ** 0.7 + jnp.sin(x**3)),
                dim=13,
                bounds=(-4, 6),
                budget=n,
            ),
        ),
    ),
    "train": (
        700,
        "samples",
        _given(
            furnace,
            lambda log: models.train(
                models.DMLP(inputs=2, hidden=(3,)),
                log[["feed", "air"]],
                (log.heat - 700) / 90,
                epochs=40,
            ),
        ),
    ),
    "identify, quick": (1500, "samples", _identify("auto")),
    "identify narx, quick": (1500, "samples", _identify("narx")),
    "Model.simulate, predict": (
        20_000,
        "samples",
        _given(_model, lambda p: (p[0].simulate(p[1]), p[0].predict(p[1], p[1].heat))),
    ),
    "SymbolicRegressor.fit": (2000, "rows", _regression),
    "Observer.run": (
        3000,
        "runs",
        _given(_reactor, lambda p: fdi.ekf(p[0], 1e-5, 1e-4).run(p[1].u, p[1].y, p[1].guess)),
    ),
    "design_gain": (128, "trials", _given(_reactor, lambda p: fdi.design_gain(*p))),
    "fit_detector, with inputs": (
        1500,
        "samples",
        _given(furnace, lambda log: fdi.fit_detector(log, inputs=["feed", "air"])),
    ),
    "Detector.run": (20_000, "samples", _given(_detector, lambda p: p[0].run(p[1]))),
    "fdi.evaluate": (50, "runs", _evaluation),
}
# In turn, in one folder f, at the size n.
COMMANDS = {
    "sweep": "sweep --algorithm es,de --problem rastrigin --dim 7 --epochs 150 --runs {n} "
    "--out {f}/s{i}",
    "report": "report {f}/s{i}",
    "identify, quick": "identify {f}/log.csv --inputs feed,air --outputs heat --effort quick "
    "--out {f}/m{i}",
    "simulate": "simulate {f}/m{i} {f}/log.csv --out {f}/y{i}.csv",
    "export": "export {f}/m{i} --out {f}/m{i}.c",
    "monitor fit, with inputs": "monitor fit {f}/log.csv --inputs feed,air --out {f}/d{i}",
    "monitor run": "monitor run {f}/d{i} {f}/log.csv --out {f}/a{i}.csv",
}
_COMMAND_SIZE = 1500


def _cold_and_warm(name: str, size: int) -> str:
    work = PYTHON[name][2](size)
    return f"{seconds(work):.2g}, {seconds(work):.2g}"


def through_python(quick: bool) -> None:
    rows, context = [], multiprocessing.get_context("spawn")
    for name, (size, unit, _) in list(PYTHON.items())[: 1 if quick else None]:
        rows.append({"call": name, "usual size": f"{size:,} {unit}"})
        for title, factor in {"usual": 1, "ten times": 10}.items():
            with ProcessPoolExecutor(1, context) as process:
                rows[-1][title] = process.submit(_cold_and_warm, name, factor * size).result()
    print_table("Seconds for a process's first call, and for its second", rows)


def through_commands(quick: bool) -> None:
    rows = {name: {"command": name} for name in list(COMMANDS)[: 1 if quick else None]}
    for size in (_COMMAND_SIZE, 10 * _COMMAND_SIZE):
        with tempfile.TemporaryDirectory() as folder:
            furnace(size).to_csv(f"{folder}/log.csv", index=False)
            for name, row in rows.items():
                both = [
                    measure(COMMANDS[name].format(f=folder, n=size, i=i), f"{folder}/{name}")
                    for i in (0, 1)
                ]
                row[f"{size:,} runs or rows"] = ", ".join(f"{one['seconds']:.2g}" for one in both)
    print_table("Seconds with an empty compilation cache, and with a full one", list(rows.values()))
