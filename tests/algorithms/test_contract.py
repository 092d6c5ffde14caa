"""What every algorithm must do."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je
from jaxevo.algorithms import ALGORITHMS
from jaxevo.engine import driver
from jaxevo.problems import from_function
from tests.precision import imprecise, matrix_products

ON_VECTORS = [name for name in ALGORITHMS if name != "gp"]
QUICK_IN_FLOAT64 = ("esss", "feps", "cma-es", "de")
# With its default radius, local selection explores and hardly climbs.
SETTINGS = {"esss-ls": {"radius": 1.0}, "esss-als": {"radius": 8.0}}


def awkward_sphere(x, scale=1.0):
    """Infinite outside the bounds, NaN in one corner, and with one coordinate a millionth."""
    x = x / jnp.array([1, 1, 1e-6])
    value = jnp.where(jnp.all(x < -3), jnp.nan, scale * jnp.sum((x - 1) ** 2))
    return jnp.where(jnp.any(jnp.abs(x) > 5.00001), -jnp.inf, value)


@jax.jit
def run_many(algorithm, problem, keys, budget):
    return jax.vmap(lambda key: je.run(algorithm, problem, key, budget=budget).result)(keys)


@pytest.mark.parametrize(
    ("name", "x64"),
    [
        pytest.param(name, x64, marks=pytest.mark.slow if is_slow else ())
        for name in ON_VECTORS
        for x64, is_slow in [(False, False), (True, name not in QUICK_IN_FLOAT64)]
    ],
    indirect=["x64"],
)
def test_contract(name, x64, compilations):
    algorithm = ALGORITHMS[name](**SETTINGS.get(name, {}))
    keys = jax.random.split(jax.random.key(0), 8)

    def results(scale, budget):
        problem = from_function(
            awkward_sphere, bounds=[(-5, 5), (-5, 5), (-5e-6, 5e-6)], scale=scale
        )
        task = driver.Task.of(algorithm, problem, budget=budget)
        first = jax.eval_shape(driver.start, task, *jax.random.key_data(keys[:2]))
        later = jax.eval_shape(driver.step, task, first)
        assert [(a.shape, a.dtype) for a in jax.tree.leaves(first)] == [
            (a.shape, a.dtype) for a in jax.tree.leaves(later)
        ]
        return jax.device_get(run_many(task.algorithm, task.problem, keys, budget))

    found = results(1.0, 4000)
    assert found.best_x.dtype == found.best_value.dtype == (np.float64 if x64 else np.float32)
    assert np.all((found.evaluations > 3900) & (found.evaluations <= 4000))
    assert len(np.unique(found.best_x, axis=0)) > 1 or np.all(found.best_value < 1e-10)
    # The mean value at the start is 28.
    assert np.all(found.best_value >= 0)
    assert np.median(found.best_value) < 0.3

    compilations.clear()
    for scale in (1e-20, 1e20):
        assert np.median(results(scale, 4100).best_value) < 0.3 * scale
    assert not compilations


@pytest.mark.parametrize("name", ON_VECTORS)
def test_constraints_on_a_moving_landscape_with_one_coordinate(name):
    """Traced only, so that every combination is checked for little time."""
    problem = from_function(
        lambda x, t, key: jnp.sum(x * t) + jax.random.normal(key),
        bounds=lambda t: (-1 - t, 1 + t),
        dim=1,
        constraints=lambda x, t: x - t,
    )
    with jax.numpy_rank_promotion("raise" if name != "evosax" else "allow"):
        traced = jax.jit(lambda key: je.run(ALGORITHMS[name](), problem, key, epochs=3)).trace(
            jax.random.key(0)
        )
    assert traced.out_info.result.violation.shape == ()
    assert not imprecise(matrix_products(traced))
