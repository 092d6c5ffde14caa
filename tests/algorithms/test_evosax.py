"""Every strategy of evosax takes the step that is asked for."""

import jax
import numpy as np
import pytest
from evosax.algorithms import algorithms
from jax import numpy as jnp

import jaxevo as je
from jaxevo.algorithms import evosax
from tests.precision import imprecise, matrix_products

DIM = 10
# One for each way in which evosax takes a step. All others are in the slow tier.
QUICK = ("Open_ES", "SimpleGA", "xNES", "RandomSearch", "SV_CMA_ES", "Rm_ES")
STRATEGIES = [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in algorithms
]


def sphere(x):
    return jnp.sum(x**2)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.slow
def test_the_spread_follows_sigma(strategy):
    def spread(sigma):
        problem = je.problems.from_function(sphere, x0=np.ones(DIM))
        algorithm = evosax(strategy=strategy).replace(sigma=sigma)
        x = je.run(algorithm, problem, 0, epochs=1).state.population.x
        return jnp.sqrt(jnp.mean(jnp.var(x, axis=0))) / sigma

    traced = jax.jit(spread).trace(np.float32(1))
    assert not imprecise(matrix_products(traced))
    compiled = traced.lower().compile()
    for sigma in np.float32([1e-4, 0.01, 100]):
        # Strategies differ in how a deviation follows from their step.
        assert 0.2 < compiled(sigma) < 6


@pytest.mark.slow
def test_sigma_is_an_axis_and_the_trace_tells_the_step():
    results = je.sweep(
        "evosax",
        sphere,
        strategy="Open_ES",
        sigma=[0.01, 0.5],
        x0=np.ones(DIM),
        runs=8,
        epochs=9,
        trace=["spread", "sigma"],
    )
    for name in ("trace_spread", "trace_sigma"):
        np.testing.assert_allclose(results[name].mean(["run", "epoch"]), [0.01, 0.5], rtol=0.1)


@pytest.mark.slow
def test_a_schedule_and_a_step_for_each_coordinate():
    def deviations(sigma):
        settings = {"strategy": "Open_ES", "pop_size": 2000, "x0": [1.0, 1.0], "epochs": 3}
        return je.run("evosax", sphere, 0, sigma=sigma, **settings).state.population.x.std(axis=0)

    np.testing.assert_allclose(deviations([0.001, 2.0]), [0.001, 2.0], rtol=0.1)
    np.testing.assert_allclose(deviations(lambda epoch: 0.1**epoch), 0.001, rtol=0.1)


def test_random_search_covers_the_bounds_by_default():
    settings = {"strategy": "RandomSearch", "bounds": (0, 10), "dim": 2, "epochs": 50}
    assert je.run("evosax", lambda x: sphere(x - 5), 0, **settings).result.best_value < 0.5


def test_the_trace_follows_a_step_that_the_strategy_adapts():
    state = je.run("evosax", sphere, 0, strategy="SNES", sigma=0.5, x0=[1.0, 1.0], epochs=60).state
    assert state.sigma == pytest.approx(np.sqrt(np.mean(state.memory["evosax"].std ** 2)), 1e-4)
    assert state.sigma < 0.01


@pytest.mark.parametrize(
    ("strategy", "cause"), [("Open_ES", "even"), ("SV_CMA_ES", "even"), ("LM_MA_ES", "twice dim")]
)
def test_a_population_that_a_strategy_cannot_take_is_refused(strategy, cause):
    with pytest.raises(je.UsageError, match=cause):
        je.run("evosax", sphere, 0, strategy=strategy, pop_size=7, x0=[1.0, 1.0], epochs=1)
