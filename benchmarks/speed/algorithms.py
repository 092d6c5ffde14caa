"""Every algorithm through `jaxevo.sweep`, and some beside their peers."""

from typing import Any

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

import jaxevo as je
from benchmarks.common import print_table, seconds
from benchmarks.speed import evosax_peer, plain_jax
from jaxevo.sweeps.builders import keywords

ONE_POINT = ("stochastic-a", "stochastic-b", "stochastic-c", "ars", "annealing")


def rosenbrock(x: Array) -> Array:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def _runs(on_cpu: int) -> int:
    return on_cpu if jax.default_backend() == "cpu" else 64 * on_cpu


def _timed(algorithm: str, runs: int, **settings: Any) -> tuple[float, float]:
    """Million evaluations a second, and the seconds that the first call took longer."""
    spent = []

    def sweep() -> None:
        results = je.sweep(
            algorithm, rosenbrock, bounds=(-5, 5), runs=runs, progress=False, **settings
        )
        spent.append(int(results.evaluations.sum()))

    cold, warm = seconds(sweep), seconds(sweep, 2)
    return spent[0] / warm / 1e6, cold - warm


def every_algorithm(quick: bool) -> None:
    rows: list[dict[str, Any]] = []
    names = [name for name in je.algorithms.ALGORITHMS if name not in ("evosax", "gp")]
    for name in names[:2] if quick else names:
        is_sized = name not in ONE_POINT and "pop_size" in keywords(je.algorithms.ALGORITHMS[name])
        rate, compiling = _timed(
            name, _runs(4096), dim=10, budget=6000, **{"pop_size": 20} if is_sized else {}
        )
        slower = rows[0]["M/s"] / rate if rows else 1.0
        rows.append({"algorithm": name, "M/s": rate, "time / esss": slower, "compile s": compiling})
    print_table("Rosenbrock in 10 dimensions: 20 individuals or one point, 6000 evaluations", rows)


def beside_peers(quick: bool) -> None:
    rows = []
    for dim in (10,) if quick else (3, 10, 30):
        runs, start = _runs(40_960 // dim), jnp.zeros(dim)
        size = 4 + int(3 * np.log(dim))
        few = runs // 8
        peers = {
            ("cma-es", size): (
                "evosax",
                evosax_peer.compiled_runs("CMA_ES", rosenbrock, start, size, few, 50),
            ),
            ("de", 50): (
                "evosax",
                evosax_peer.compiled_runs("DifferentialEvolution", rosenbrock, start, 50, few, 50),
            ),
            ("cep", 50): ("plain vmap", plain_jax.cep_runs(rosenbrock, 50, dim, few, 50)),
        }
        pycma = _pycma_rate(dim)
        for (name, pop_size), (peer, call) in peers.items():
            ours = _timed(name, runs, dim=dim, pop_size=pop_size, epochs=199)[0]
            theirs = few * 50 * pop_size / seconds(call, 2) / 1e6
            row = {"algorithm": name, "dim": dim, "M/s": ours, "peer": peer, "peer M/s": theirs}
            rows.append(
                row
                | {"x peer": ours / theirs, "x pycma": np.nan if name == "cep" else ours / pycma}
            )
    print_table("Beside peers, on Rosenbrock", rows)


def _pycma_rate(dim: int) -> float:
    import cma

    strategy = cma.CMAEvolutionStrategy(np.zeros(dim), 2, {"verbose": -9, "seed": 1})
    time = seconds(lambda: strategy.optimize(rosenbrock, iterations=100))
    return strategy.countevals / time / 1e6


def one_search(quick: bool) -> None:
    """`minimize` from a cold start and again."""
    rows = []
    for dim in (10,) if quick else (2, 10, 100):
        for jit in (False, True):
            found = []

            def search(dim: int = dim, jit: bool = jit, found: list[Any] = found) -> None:
                found.append(
                    je.minimize(rosenbrock, dim=dim, bounds=(-5, 5), budget=20_000, jit=jit)
                )

            jax.clear_caches()
            rows.append(
                {
                    "dim": dim,
                    "jit": jit,
                    "cold s": seconds(search),
                    "warm s": seconds(search),
                    "value": found[0].fun,
                }
            )
    print_table("minimize on Rosenbrock, 20,000 evaluations", rows)
