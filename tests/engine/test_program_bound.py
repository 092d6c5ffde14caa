"""Compiled programs, and the data that they were traced with, do not pile up."""

import functools
import gc
import weakref

import jax
import numpy as np
import pytest
from jax import numpy as jnp
from jax.extend.backend import get_backend

import jaxevo as je
from jaxevo import fdi
from jaxevo.engine import caches, tiles
from jaxevo.problems import from_function

BOX = {"dim": 1, "bounds": (-5, 5)}


def run_sweep(factor):
    je.sweep("esss", lambda x: factor * x[0], runs=1, epochs=1, **BOX)


def run_alone(factor):
    je.run(
        je.Evolution(mutation=lambda key, p, state: p.replace(x=factor * p.x)),
        "ackley",
        0,
        epochs=1,
    )


def run_minimize(factor):
    je.minimize(lambda x: factor * x[0] ** 2, budget=20, **BOX)


def run_observer(factor):
    system = fdi.System.of(lambda x, u: x / factor + u, lambda x: x, 1, 1)
    fdi.fixed_gain(system, np.zeros((1, 1))).run(np.ones(3), np.ones(3))


def live_programs():
    gc.collect()
    return len(get_backend().live_executables())


@pytest.mark.slow
@pytest.mark.parametrize("use", [run_sweep, run_alone, run_minimize, run_observer])
def test_new_functions_leave_no_more_programs_than_the_bound(use, monkeypatch):
    monkeypatch.setattr(caches, "MOST_PROGRAMS", 4)
    monkeypatch.setattr(tiles, "_compile", functools.lru_cache(2)(tiles._compile.__wrapped__))
    jax.clear_caches()
    counts = []
    for factor in range(2, 10):
        use(float(factor))
        counts.append(live_programs())
    assert max(counts[4:]) <= max(counts[:4])


def test_the_bound_on_tiles_leaves_room_in_memory():
    assert tiles._compile.cache_info().maxsize <= 100


@pytest.mark.slow
def test_data_that_a_jitted_helper_has_read_are_let_go(monkeypatch):
    monkeypatch.setattr(caches, "MOST_BYTES", 10_000)
    current = {}
    helper = jax.jit(lambda x: jnp.sum(x * current["data"]))
    kept = []
    for _ in range(20):
        current["data"] = np.ones(1000, np.float32)
        kept.append(weakref.ref(current["data"]))
        from_function(helper, **BOX)
    gc.collect()
    assert sum(data() is not None for data in kept) <= 4


@pytest.mark.slow
def test_the_caches_may_be_emptied_under_the_users_jit(monkeypatch):
    monkeypatch.setattr(caches, "MOST_PROGRAMS", 1)

    @jax.jit
    def best(centre):
        problem = from_function(lambda x: (x[0] - centre) ** 2, **BOX)
        return je.run("de", problem, 0, epochs=30).result.best_x[0]

    assert best(2.0) == pytest.approx(2, abs=0.01)
