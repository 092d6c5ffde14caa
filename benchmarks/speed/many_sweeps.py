"""Many small sweeps in one process: the memory that they leave, and the cost of new data."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil
from jax import numpy as jnp

import jaxevo as je
from benchmarks.common import print_table

SMALL = {"dim": 2, "bounds": (-5, 5), "runs": 8, "epochs": 10}


def objective(data: np.ndarray, factor: float) -> Callable[[Any], Any]:
    """Each factor makes another program, and other data do not."""
    return lambda x: factor * jnp.sum((x - data) ** 2)


def growth(quick: bool) -> None:
    random, process = np.random.default_rng(0), psutil.Process()
    count = 20 if quick else 1000
    rows, peak = [], 0.0
    for number in range(1, count + 1):
        je.sweep("esss", objective(random.normal(size=2), 1.0 + number), **SMALL)
        peak = max(peak, process.memory_info().rss / 1e6)
        if number % (count // 10) == 0:
            rows.append({"sweeps": number, "peak MB": peak})
    print_table("Sweeps with new functions and data, in one process", rows)


def new_data(quick: bool) -> None:
    def with_operator(data: np.ndarray) -> dict[str, Any]:
        def pull(key: Any, population: Any, state: Any) -> Any:
            return population.replace(x=0.9 * population.x + data)

        return {"algorithm": je.algorithms.esss().adding(mutation=pull), "problem": "ackley"}

    def with_objective(data: np.ndarray) -> dict[str, Any]:
        return {"algorithm": "esss", "problem": objective(data, 0.5)}

    rows = []
    for name, settings in {"objective": with_objective, "operator": with_operator}.items():
        seconds = []
        for data in np.random.default_rng(0).normal(size=(2 if quick else 6, 2)):
            began = time.process_time()
            je.sweep(**settings(data), **SMALL)
            seconds.append(time.process_time() - began)
        later = float(np.median(seconds[1:]))
        rows.append(
            {"data in": name, "first": seconds[0], "later": later, "share": later / seconds[0]}
        )
    print_table("CPU seconds of a sweep, and of the same with other data", rows)
