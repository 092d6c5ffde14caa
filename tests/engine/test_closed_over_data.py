"""Whatever way a function reaches its data, new data give the new answer and compile nothing."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from jax import lax
from jax import numpy as jnp
from jax.experimental.ode import odeint
from jax.scipy.sparse.linalg import cg

import jaxevo as je
from jaxevo.engine.contracts import as_arrays
from jaxevo.problems import from_function

FIRST, SECOND = [1.0, 2.0], [-3.0, 4.0]
DATA = np.array(FIRST)


@pytest.fixture(autouse=True)
def first_data():
    DATA[:] = FIRST


def offset(x):
    return x - DATA


jitted = jax.jit(offset)


def add_offset(carry, _):
    return jitted(carry), None


@jax.custom_jvp
def with_jvp(x):
    return x * DATA


with_jvp.defjvp(lambda x, dx: (with_jvp(*x), dx[0] * DATA))


@jax.custom_vjp
def with_vjp(x):
    return x * DATA


with_vjp.defvjp(lambda x: (with_vjp(x), None), lambda _, slope: (slope * DATA,))


def drift(y, t):
    return -jnp.asarray(DATA)


# Each of these is x - DATA.
OFFSETS = {
    "directly": offset,
    "jitted helper": jitted,
    "helper jitted anew": lambda x: jax.jit(lambda y: y - DATA)(x),
    "scan": lambda x: lax.scan(add_offset, x, length=1)[0],
    "scanned rows": lambda x: lax.scan(lambda c, r: (c, jitted(r)), 0.0, x[None])[1][0],
    "while": lambda x: lax.while_loop(lambda c: c[0] < 1, lambda c: (1, jitted(c[1])), (0, x))[1],
    "cond": lambda x: lax.cond(x[0] < 99, jitted, lambda y: y, x),
    "checkpoint": jax.checkpoint(jitted),
    "odeint": lambda x: odeint(drift, x, jnp.arange(2.0))[-1],
    "linear solver": lambda x: x + 10 - cg(jax.jit(lambda v: v / (DATA + 10)), jnp.ones(2))[0],
    "custom_jvp": lambda x: x - with_jvp(jnp.ones(2)),
    "custom_vjp": lambda x: x - with_vjp(jnp.ones(2)),
    "gradient at the data": lambda x: x - jax.grad(lambda y: jnp.sum(y**2) / 2)(DATA),
    "mapped over the data": lambda x: jax.vmap(jnp.subtract)(x, DATA),
    "looked up": lambda x: x - jnp.asarray(DATA)[jnp.arange(2)],
    "inner gradient": lambda x: x - jax.grad(lambda y: with_vjp(y).sum())(x),
}


@jax.jit
def value_at(problem, x):
    return problem(x[None], 0, jax.random.key(0)).values[0]


@pytest.mark.parametrize("way", OFFSETS)
def test_new_data_give_the_new_value_without_compiling(way, compilations):
    def objective(x):
        return jnp.sum(OFFSETS[way](x) ** 2)

    x = np.array(FIRST, np.float32)
    assert value_at(from_function(objective, x0=[0, 0]), x) == pytest.approx(0, abs=1e-6)
    DATA[:] = SECOND
    compilations.clear()
    assert value_at(from_function(objective, x0=[0, 0]), x) == pytest.approx(20, rel=1e-5)
    assert not compilations


@pytest.mark.parametrize(
    "scaled",
    [with_jvp, with_vjp, lambda x: odeint(lambda y, t: x * DATA, 0 * x, jnp.arange(2.0))[-1]],
    ids=["custom_jvp", "custom_vjp", "odeint"],
)
def test_a_custom_derivative_follows_new_data(scaled):
    slope = jax.jit(jax.grad(value_at, 1))
    for data in (FIRST, SECOND):
        DATA[:] = data
        problem = from_function(lambda x: scaled(x).sum(), x0=[0, 0])
        np.testing.assert_allclose(slope(problem, np.ones(2, np.float32)), data, 1e-4)


def test_an_edited_custom_derivative_is_used():
    slope = jax.jit(jax.grad(value_at, 1))
    for factor in (2.0, 5.0):
        identity = jax.custom_jvp(lambda x: x + 0)
        identity.defjvp(lambda x, dx, factor=factor: (x[0], factor * dx[0]))
        problem = from_function(lambda x, f=identity: f(x).sum(), x0=[0, 0])
        assert slope(problem, np.ones(2, np.float32)).tolist() == [factor, factor]


def test_what_jax_remembers_of_the_users_own_calls_is_neither_used_nor_spoilt():
    data = np.array([0.1, 0.2])
    helper = jax.jit(lambda x: jnp.sum(x * data))
    helper(np.ones(2))
    data[:] = [0.3, 1e-9]
    with jax.enable_x64(True):
        assert value_at(from_function(helper, x0=[0, 0]), np.ones(2)) == 0.3 + 1e-9

    unseen = np.array([0.1, 0.2])
    helper = jax.jit(lambda x: jnp.sum(x * unseen))
    with jax.enable_x64(True):
        from_function(helper, x0=[0, 0])
    assert helper(np.ones(2)).dtype == np.float32


def test_a_key_that_is_closed_over_is_data(compilations):
    for seed in (0, 1):
        key = jax.random.key(seed)
        expected = float(jax.random.normal(key))
        compilations.clear()
        problem = from_function(lambda x, k=key: x[0] + jax.random.normal(k), x0=[0])
        assert value_at(as_arrays(problem), np.zeros(1, np.float32)) == pytest.approx(expected)
    assert not compilations


def test_each_callback_is_the_one_that_is_called():
    def calling(function):
        return lambda x: jax.pure_callback(function, x, x, vmap_method="sequential")[0]

    for factor in (2, 3):
        problem = from_function(calling(lambda x, k=factor: k * np.asarray(x)), x0=[0])
        assert value_at(problem, np.ones(1, np.float32)) == factor


def distance(x):
    return jnp.sum(jitted(x) ** 2)


def test_minimize_answers_for_the_new_data():
    for data in (FIRST, SECOND):
        DATA[:] = data
        result = je.minimize(distance, dim=2, bounds=(-5, 5), budget=300)
        np.testing.assert_allclose(result.x, data, atol=1e-3)


def test_a_problem_made_earlier_runs_on_the_new_data(compilations):
    problem = from_function(distance, dim=2, bounds=(-5, 5))
    for data in (FIRST, SECOND):
        DATA[:] = data
        compilations.clear()
        run = je.run(je.algorithms.de(), problem, 0, epochs=60)
        np.testing.assert_allclose(run.result.best_x, data, atol=0.01)
    assert not compilations


def test_a_function_may_close_over_a_vmapped_value():
    def best(centre):
        problem = from_function(lambda x: jnp.sum((x - centre) ** 2), dim=2, bounds=(-5, 5))
        return je.run(je.algorithms.de(), problem, 0, epochs=60).result.best_x

    centres = np.array([FIRST, SECOND], np.float32)
    np.testing.assert_allclose(jax.vmap(best)(centres), centres, atol=0.01)


def test_checking_indices_leaves_other_threads_alone():
    seen = []

    def objective(x):
        with ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(lambda: jax.config.jax_check_static_indices).result())
        return x[0]

    from_function(objective, x0=[0])
    assert seen == [False]
