"""Linear algebra in many runs at once. `PJRT_NPROC` is the number of threads in XLA's pool."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp
from jax.scipy.linalg import expm

import jaxevo as je
from jaxevo.engine import lapack
from jaxevo.engine.loops import without_deadlocks
from jaxevo.engine.rewriting import all_steps
from jaxevo.sweeps import executor
from tests.children import succeeds

ROOT = np.random.default_rng(0).normal(size=(20, 20)).astype(np.float32)
SQUARE = ROOT @ ROOT.T / 20 + np.eye(20, dtype=np.float32)
ROUTINES = {
    "solve": lambda a: jnp.linalg.solve(a, a[0] ** 2),
    "cholesky": jnp.linalg.cholesky,
    "eigh": jnp.linalg.eigvalsh,
    "svd": jnp.linalg.svdvals,
    "qr": lambda a: jnp.abs(jnp.linalg.qr(a)[1]),
    "expm": lambda a: expm(-a),
    "tridiagonal": lambda a: jax.lax.linalg.tridiagonal_solve(a[0], 30 + a[1], a[2], a),
    "fft": lambda a: jnp.abs(jnp.fft.fft2(a)) / 20,
}


def matrix(x):
    return SQUARE + jnp.diag(jnp.resize(x**2, 20))


def objective(*names):
    return lambda x: sum(jnp.sum(ROUTINES[name](matrix(x))) for name in names)


def occupy_every_thread(threads):
    executor.core_count = lambda: threads


def sweep_cma_es(threads):
    occupy_every_thread(threads)
    results = je.sweep("cma-es", "ackley", dim=[45, 64, 128], epochs=40, runs=40)
    assert (results.epochs_run == 40).all()


def sweep_objectives():
    occupy_every_thread(2)
    function = objective(*ROUTINES)
    results = je.sweep("de", function, dim=2, bounds=(-1, 1), pop_size=8, epochs=20, runs=64)
    np.testing.assert_allclose(function(results.best_x.values[-1]), results.best_value[-1], 1e-4)


def whitened_step(key, population, state):
    factors = jax.vmap(lambda x: jnp.linalg.cholesky(matrix(x)))(population.x)
    noise = jax.random.normal(key, population.x.shape)
    return population.replace(x=population.x + 0.1 * factors[:, 0, :2] * noise)


def sweep_operator():
    occupy_every_thread(2)
    algorithm = je.Evolution(pop_size=20, mutation=whitened_step)
    results = je.sweep(algorithm, lambda x: x @ x, x0=[1.0, 1.0], epochs=200, runs=128)
    assert (results.epochs_run == 200).all()
    assert (results.best_value < 2).all()


def several_batches(x):
    """Batches that do not depend on each other, which XLA starts at once within one program."""
    scales = np.linspace(1, 2, 64, dtype=np.float32)[:, None, None]
    return sum(jnp.linalg.eigvalsh(scales * matrix(k * x))[:, 0].mean() for k in range(1, 7))


def single_runs():
    problem = je.problems.from_function(several_batches, dim=2, bounds=(-1, 1))
    algorithm = je.algorithms.cma_es()
    runs = jax.vmap(lambda key: je.run(algorithm, problem, key, epochs=5))(
        jax.random.split(jax.random.key(0), 2)
    )
    assert (runs.result.epochs_run == 5).all()
    result = je.minimize(several_batches, [0.5, 0.5], budget=100)
    np.testing.assert_allclose(result.x, 0, atol=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 2])
def test_cma_es_in_many_dimensions_finishes(threads):
    succeeds(sweep_cma_es, threads, PJRT_NPROC=str(threads))


@pytest.mark.slow
@pytest.mark.parametrize("work", [sweep_objectives, sweep_operator, single_runs])
def test_a_users_linear_algebra_finishes(work):
    succeeds(work, PJRT_NPROC="2")


@pytest.mark.parametrize("name", ["solve", "eigh", "qr", "tridiagonal"])
@pytest.mark.parametrize("order", [3, 20])
def test_cheap_batches_give_the_same_numbers(name, order, monkeypatch):
    monkeypatch.setattr(lapack, "_CAN_DEADLOCK", True)
    matrices = np.linspace(1, 2, 2 * 45, dtype=np.float32).reshape(2, 45, 1, 1) * SQUARE
    matrices = matrices[..., :order, :order]
    expected = [jax.jit(ROUTINES[name])(a) for a in matrices[1, -2:]]
    # The outer batch is added after the rewriting, as when a user maps `run`.
    batched = jax.jit(jax.vmap(without_deadlocks(jax.vmap(ROUTINES[name]))))
    np.testing.assert_allclose(batched(matrices)[1, -2:], expected, 1e-5, 1e-6)
    steps = all_steps(batched.trace(matrices).jaxpr.jaxpr)
    sizes = [step.invars[-1].aval.size for step in steps if step.primitive.name in lapack._COSTS]
    assert 0 < max(sizes) * order < 200_000
