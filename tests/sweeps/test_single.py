"""`je.run` takes what a sweep takes."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je


def test_names_stand_for_the_objects_and_the_limit_is_a_sweeps():
    objects = je.algorithms.de(), je.problems.landscape("ackley")
    expected = je.run(*objects, 0, epochs=3000).result
    result = je.run("de", "ackley", 0).result
    assert (result.best_value, result.epochs_run) == (expected.best_value, expected.epochs_run)


def test_a_function_with_settings_for_both_sides():
    def distance(x, centre):
        return jnp.sum((x - centre) ** 2)

    ended = je.run(
        je.algorithms.de, distance, 0, bounds=(-5, 5), dim=2, centre=1.5, pop_size=12, budget=1200
    )
    assert ended.result.evaluations == 1200
    np.testing.assert_allclose(ended.result.best_x, [1.5, 1.5], atol=1e-3)


@pytest.mark.slow
def test_names_work_under_jit_and_vmap():
    def best(key):
        return je.run("esss", "saddle", key, dim=3, sigma=0.1, epochs=5).result.best_value

    keys = jax.random.split(jax.random.key(0), 3)
    assert jax.jit(jax.vmap(best))(keys)[1] == pytest.approx(float(best(keys[1])), rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (("cmaes", "ackley"), {}, "Did you mean 'cma-es'"),
        (("ackley", "de"), {}, "Unknown algorithm"),
        ((["de", "es"], "ackley"), {}, "Unknown algorithm"),
        (("de", "ackley"), {"popsize": 8}, "Did you mean 'pop_size'"),
        (("de", lambda x: x @ x), {}, "x0"),
        (("de", "ackley"), {"epochs": -1}, "epochs"),
        (("de", "ackley"), {"budget": [100, 200]}, "budget"),
    ],
)
def test_a_mistake_is_named(arguments, settings, message):
    with pytest.raises(je.UsageError, match=message):
        je.run(*arguments, 0, **settings)
