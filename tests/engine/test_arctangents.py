"""Under the engine's options, jaxlib 0.10 gave wrong arctangents on processors with AVX-512."""

import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je
from jaxevo.engine.loops import compiled, scan


def in_a_loop(x):
    return scan(lambda carry, _: (carry, jnp.arctan(carry @ jnp.eye(64))), x, jnp.zeros(2))[1][0]


@pytest.mark.parametrize(
    "arctangent", [jnp.arctan, lambda x: jnp.arctan2(x, 1.0), in_a_loop], ids=["1", "2", "loop"]
)
def test_an_arctangent_is_right(arctangent, x64):
    x = np.linspace(-9, 9, 256).reshape(4, 64)
    np.testing.assert_allclose(compiled()(lambda x: arctangent(x))(x), np.arctan(x), 1e-6)


@pytest.mark.slow
def test_a_run_of_differential_evolution_does_not_depend_on_its_neighbours():
    results = je.sweep("de", "ackley", dim=3, epochs=20, runs=4)
    assert je.replay(results, 2, trace=None).best_value == results.best_value[2]
