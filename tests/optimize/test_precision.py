import jax
import numpy as np
import pytest
from jax import lax
from jax import numpy as jnp

import jaxevo as je


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


@pytest.mark.parametrize("start", [list, jnp.array], ids=["list", "jax"])
@pytest.mark.parametrize("algorithm", [None, "cma-es"])
def test_a_large_offset_in_the_value(start, algorithm):
    result = je.minimize(lambda x: 1e6 + rosenbrock(x), start([-1.2, 1.0]), algorithm=algorithm)
    np.testing.assert_allclose(result.x, 1, atol=1e-3)
    assert result.message == "The budget is spent."
    assert not jax.config.jax_enable_x64


def test_a_larger_offset_in_one_dimension():
    result = je.minimize(lambda x: 1e8 + (x[0] - 1.5) ** 2, [0.0])
    assert result.x == pytest.approx(1.5, abs=1e-3)


def test_bounds_far_from_zero():
    result = je.minimize(lambda x: (x[0] - 1.7e9 - 42.5) ** 2, bounds=[(1.7e9, 1.7e9 + 60)])
    assert result.x - 1.7e9 == pytest.approx(42.5, abs=1e-5)


def test_bounds_that_the_precision_cannot_tell_apart_are_refused():
    with pytest.raises(je.UsageError, match="float32 has too few numbers"):
        je.sweep("de", lambda x: x[0], bounds=[(1.7e9, 1.7e9 + 60)], epochs=1, runs=1)
    with pytest.raises(je.UsageError, match="float64 has too few numbers"):
        je.minimize(lambda x: x[0], bounds=[(1.7e18, 1.7e18 + 600)])


def test_data_of_float32_are_promoted():
    centre = jnp.array([0.25, -3.0])
    result = je.minimize(lambda x: 1e7 + jnp.sum((x - centre) ** 2), np.zeros(2))
    np.testing.assert_allclose(result.x, centre, atol=1e-3)


def test_data_of_float64_keep_their_digits():
    stamps = 1.7e9 + np.array([1.0, 2.0, 6.0])
    result = je.minimize(lambda x, t: jnp.sum((t - x[0]) ** 2), [1.7e9], args=stamps)
    assert result.x - 1.7e9 == pytest.approx(3, abs=1e-4)


def test_values_beyond_the_range_of_float32():
    result = je.minimize(lambda x: 1e-60 * (x[0] / 1e45 - 2) ** 2, [1e45], budget=500)
    assert result.x == pytest.approx(2e45)


def test_a_target_and_a_constraint_finer_than_float32():
    result = je.minimize(
        lambda x: 1000 + x @ x,
        [1.0, 1.0],
        constraints=lambda x: (1e9 + 0.5) - (1e9 + x[0]),
        target=1000.25 + 1e-6,
    )
    assert result.success
    np.testing.assert_allclose(result.x, [0.5, 0], atol=2e-3)


def test_noise_from_the_given_key_is_no_reason_for_float32():
    def noisy(x, key):
        return 1e8 + (x[0] - 1.5) ** 2 + 1e-6 * jax.random.normal(key)

    assert je.minimize(noisy, [0.0], budget=500).x == pytest.approx(1.5, abs=0.01)


def in_a_loop(x):
    start = jnp.zeros((), np.float32)
    return lax.fori_loop(0, 2, lambda i, total: total + (x[i] - 2) ** 2, start)


def in_a_callback(x):
    shape = jax.ShapeDtypeStruct((), np.float32)
    return jax.pure_callback(
        lambda x: np.sum((np.asarray(x) - 2) ** 2), shape, x, vmap_method="sequential"
    )


def with_fixed_draws(x):
    return jnp.sum((x - jax.random.normal(jax.random.key(0), (2,))) ** 2)


@pytest.mark.parametrize(
    "function",
    [
        in_a_loop,
        in_a_callback,
        with_fixed_draws,
        lambda x: jnp.sum((x.astype(np.float32) - 2) ** 2),
        lambda x: jnp.sum(jnp.zeros(2, np.float32).at[:].set(x - 2) ** 2),
    ],
)
def test_a_function_that_needs_float32_gets_it(function):
    result = je.minimize(function, [1.0, 1.0], budget=300)
    assert function(jnp.asarray(result.x)) < 1e-6
    assert result.x.dtype == np.float32
    assert "float32" in result.message


def test_a_start_of_float32_asks_for_it(x64):
    start = jnp.ones(2, np.float32) if x64 else np.ones(2, np.float32)
    result = je.minimize(lambda x: 1e6 + x @ x, start, budget=100)
    assert result.x.dtype == np.float32
    assert "about 0.1" in result.message


@pytest.mark.parametrize("units", [(1e-9, 1e12), (1e-12, 1e6), (1e-18, 1.0)])
@pytest.mark.parametrize("jit", [False, True])
def test_coordinates_in_very_unequal_units(units, jit):
    result = je.minimize(
        lambda x: ((x / np.array(units) - np.array([3, 2])) ** 2).sum(), units, jit=jit
    )
    np.testing.assert_allclose(result.x / units, [3, 2], rtol=1e-6)


def test_a_tiny_start_may_stand_for_zero():
    result = je.minimize(lambda x: ((x - 2) ** 2).sum(), [1e-12, 1.0], budget=500)
    np.testing.assert_allclose(result.x, 2, rtol=1e-6)
