"""Which loops become one kernel. XLA may abort on a wrong choice, so users' code runs apart."""

from functools import partial

import jax
import numpy as np
import pytest
from jax import lax
from jax import numpy as jnp
from jax.experimental.ode import odeint
from jax.scipy.linalg import expm

import jaxevo as je
from jaxevo import fdi, models
from jaxevo.engine import loops
from jaxevo.fdi.observers import observer
from jaxevo.models.plants import InductionMotor, Plant
from tests.children import succeeds

A = np.array([[-0.5, 0.2], [0.1, -0.4]])
WIDE = np.random.default_rng(0).normal(size=(100, 100)) / 100
STEPS = {
    "checkpoint": jax.checkpoint(lambda x: jnp.sin(x * x)),
    "solve": lambda x: jnp.linalg.solve(np.eye(2) - A * x[0], x),
    "expm": lambda x: expm(A * x[0]) @ x,
    "sort": lambda x: jnp.sort(x),
    "eigh": lambda x: jnp.linalg.eigvalsh(jnp.outer(x, x) + np.diag([1.0, 2.0])),
    "svd": lambda x: jnp.linalg.svdvals(A + jnp.diag(x)),
    "qr": lambda x: jnp.linalg.qr(A + jnp.diag(x))[1][0],
    "fft": lambda x: jnp.fft.fft(x).real,
    "odeint": lambda x: odeint(lambda x, t: A @ x, x, jnp.array([0.0, 1.0]), atol=1e-12)[-1],
    "scatter": lambda x: jnp.zeros(3, x.dtype).at[np.array([0, 2])].add(x)[::2],
    "indexed": lambda x: x.at[jnp.argmax(x)].set(0.5),
    "control": lambda x: lax.scan(
        lambda x, _: (lax.cond(x[0] > 0.4, jnp.sin, jnp.cos, x), None), x, length=3
    )[0],
    "large": lambda x: jnp.sum(WIDE @ jnp.tanh(WIDE * x[0])) * x,
    "key": lambda x: x * jax.random.uniform(jax.random.key(0), (2,), np.float32),
    "print": lambda x: (jax.debug.print("{}", x), x)[1],
}


def filter_with_each_step():
    for name, function in STEPS.items():
        print(name, flush=True)

        def step(x, u, function=function):
            return 0.5 * function(x) + u

        system = fdi.System.of(step, lambda x: x, 2, 1)
        states = [np.array([0.3, 0.1])]
        with jax.enable_x64(True):
            for _ in range(3):
                states.append(np.asarray(step(jnp.asarray(states[-1]), 0.1)))
        measured = np.stack([states] * 3)
        found = fdi.ekf(system, 0.01, 0.01, x0=states[0]).run(np.full(4, 0.1), measured)
        np.testing.assert_allclose(found.states, measured, atol=1e-7)


class Sorter(Plant):
    def start(self, command):
        return jnp.concatenate([command + 2, command])

    def measure(self, state):
        return state[:1]

    def advance(self, state, u):
        halved = jax.pure_callback(lambda x: np.asarray(x) / 2, *[state.astype(np.float32)] * 2)
        return jnp.sort(halved, axis=0) + u


def simulate_plant():
    np.testing.assert_allclose(Sorter().simulate(np.ones(3))[1], [3, 1.5, 1.75])


def map_over_loops():
    """Under `vmap` an update becomes a scatter, and a small sum a large one."""

    def loop(x):
        def step(x, _):
            return lax.dynamic_update_index_in_dim(x, jnp.sum(x), x[0].astype(int), 0), None

        return loops.scan(step, x, np.arange(2))[0]

    starts = np.tile(np.arange(1, 9, dtype=np.float32), (1000, 1))
    for jit in (jax.jit, loops.compiled()):
        np.testing.assert_array_equal(jit(jax.vmap(loop))(starts)[:, 1], 70)
    network = models.DMLP(hidden=(80, 80), order=1)
    u = np.ones((5, 1), np.float32)
    weights = jax.vmap(network.init, (0, None))(jax.random.split(jax.random.key(0), 3), u)
    together = jax.jit(jax.vmap(network.apply, (0, None)))(weights, u)
    last = network.apply(jax.tree.map(lambda leaf: leaf[-1], weights), u)
    np.testing.assert_allclose(together[-1], last, 1e-4, 1e-6)


def search_trees():
    rows = np.random.default_rng(0).uniform(0.5, 2, (50, 2))
    functions = ["+", jax.checkpoint(lambda a, b: a * jnp.tanh(b))]
    search = models.EquationSearch(
        rows, rows[:, 0] * np.tanh(rows[:, 1]), "static", functions, nodes=7
    )
    results = je.sweep("gp", search.problem, pop_size=32, epochs=5, runs=2)
    assert np.isfinite(results.best_value).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "work", [filter_with_each_step, simulate_plant, map_over_loops, search_trees]
)
def test_any_step_runs(work):
    succeeds(work)


def is_one_kernel(function, *arguments):
    return "xla_cpu_small_call" in jax.jit(function).lower(*arguments).as_text()


@jax.default_device("cpu")
def test_a_built_in_filter_is_one_kernel():
    ekf, rows = fdi.ekf(InductionMotor(), 0.01, 0.01), np.ones((4, 3, 2))
    record = loops.for_engine_options(partial(observer._recorded, ("residual",), 4))
    assert is_one_kernel(record, ekf, rows, rows, np.zeros((1, 5)))


@jax.default_device("cpu")
@pytest.mark.parametrize(
    ("step", "with_options", "without"),
    [
        (jnp.sin, True, True),
        (lambda x: x.at[1].add(x[0]), True, True),
        (lambda x: x @ x, True, False),
        (lambda x: x + jnp.sum(x), True, False),
        (jnp.sort, False, False),
    ],
)
def test_a_library_call_is_kept_out_of_a_kernel(step, with_options, without):
    def loop(x):
        return loops.scan(lambda x, _: (step(x), None), x, np.arange(2))[0]

    x = np.ones((64, 64), np.float32)
    assert is_one_kernel(loops.for_engine_options(loop), x) == with_options
    assert is_one_kernel(loop, x) == without


def test_a_step_without_derivatives_is_named():
    system = fdi.System.of(lambda x, u: jax.pure_callback(np.sin, x, x), lambda x: x, 1, 1)
    with pytest.raises(je.UsageError, match="needs the derivatives"):
        fdi.ekf(system, 1, 1)
