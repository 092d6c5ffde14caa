"""The book's main study (section 2.4.2), where compilation competes with computation."""

import itertools
from typing import Any
from unittest import mock

import jax

import jaxevo as je
from benchmarks.book.exploration import FOUR, SIGMAS, erosion_cases
from benchmarks.common import print_table, seconds
from benchmarks.speed import plain_jax
from jaxevo.engine import tiles
from jaxevo.sweeps import tiers


def _grid(quick: bool) -> dict[str, Any]:
    return {
        "algorithm": FOUR[:3],
        "pop_size": [20] if quick else [10, 20, 50],
        "dim": [3, 4] if quick else range(2, 21),
    }


def _sweep(runs: int, **settings: Any) -> Any:
    return je.sweep(
        problem="saddle", mutation="gaussian-normalized", runs=runs, progress=False, **settings
    )


def _cold(runs: int, **settings: Any) -> float:
    tiles._compile.cache_clear()
    jax.clear_caches()
    return seconds(lambda: _sweep(runs, **settings))


def cold_against_warm(quick: bool) -> None:
    grid, runs = _grid(quick) | {"sigma": SIGMAS}, 20 if quick else 500
    cold = _cold(runs, **grid)
    if jax.default_backend() != "cpu":
        erosion = _cold(runs, algorithm=FOUR[3], dim=grid["dim"], cases=erosion_cases(quick))
        print_table(
            "The whole study from a cold start, in seconds",
            [{"ESSS, SVA and FDM": cold, "DOF": erosion, "all": cold + erosion}],
        )
        return
    with mock.patch.object(tiers, "SHARED_DIMENSIONS", ()):
        _sweep(1, epochs=0, **grid)
        warm = seconds(lambda: _sweep(runs, **grid))
    print_table(
        f"ESSS, SVA and FDM, {runs} runs a cell",
        [{"cold s": cold, "warm, unpadded s": warm, "ratio": cold / warm}],
    )


def few_runs(quick: bool) -> None:
    grid = _grid(quick)
    ours = _cold(20, sigma=SIGMAS, **grid)
    plain = sum(
        seconds(lambda s=shape: plain_jax.saddle_times(*s, SIGMAS, 20))
        for shape in itertools.product(*grid.values())
    )
    print_table(
        "ESSS, SVA and FDM, 20 runs a cell, cold",
        [{"jaxevo s": ours, "plain JAX s": plain, "ratio": plain / ours}],
    )
