"""python -m benchmarks.accuracy.equations: whether `narx` finds the true equation."""

import argparse
import time

import numpy as np
import sympy

from benchmarks.accuracy.systems import SYSTEMS, simulate
from benchmarks.common import print_machine, print_table
from jaxevo import models


def is_exact(model: models.Model, formula: str) -> bool:
    """Whether the equation is the true function, far outside the data too."""
    equations = model.equations()
    (found,) = equations.sympy.values()
    names = {s: sympy.Symbol(f"{name}{lag}") for s, (name, lag) in equations.signals.items()}
    pair = [found.xreplace(names), sympy.sympify(formula)]
    symbols = sorted(pair[0].free_symbols | pair[1].free_symbols, key=str)
    points = np.random.default_rng(0).uniform(0.1, 20, (len(symbols), 100))
    return bool(np.allclose(*sympy.lambdify(symbols, pair)(*points), 1e-6, 1e-6))


def trial(
    formula: str, span: tuple[float, float], seed: int, noise: float
) -> tuple[bool, float, float]:
    (u, y), (new_u, new_y) = simulate(formula, span, 1000, seed), simulate(formula, span, 2000, 99)
    random, deviation = np.random.default_rng(seed), noise * y.std()
    y, measured = (a + random.normal(0, deviation, len(a)) for a in (y, new_y))
    began, model = time.perf_counter(), models.identify(u, y, "narx", seed=seed)
    error = (model.simulate(new_u, measured[:50]) - measured)[50:]
    ratio = np.sqrt(np.mean(error**2)) / (deviation or 1)
    return is_exact(model, formula), ratio, time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="on clean data")
    options, rows = parser.parse_args(), []
    for name, system in SYSTEMS.items():
        exact, _, taken = np.array([trial(*system, seed, 0) for seed in range(options.seeds)]).T
        rows.append(
            {
                "system": name,
                "exact": f"{exact.sum():.0f} of {len(exact)}",
                "median s": np.median(taken),
                "free-run RMSE / noise, at 1%": trial(*system, 0, 0.01)[1],
            }
        )
        print(rows[-1], flush=True)
    print_table("Recovery from 1,000 samples", rows)
    print_machine()


if __name__ == "__main__":
    main()
