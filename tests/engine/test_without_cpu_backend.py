"""`JAX_PLATFORMS=cuda`: the default device is there, but none can be asked for as "cpu"."""

import jax
import numpy as np
import pytest

import jaxevo as je
from jaxevo import fdi, models


@pytest.fixture(autouse=True)
def no_cpu_backend(monkeypatch):
    local_devices = jax.local_devices

    def without_cpu(backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu")
        return local_devices(backend=backend)

    monkeypatch.setattr(jax, "local_devices", without_cpu)
    with pytest.warns(UserWarning, match="JAX_PLATFORMS"):
        yield


@pytest.mark.parametrize("jit", [False, True])
def test_minimize_runs(jit):
    result = je.minimize(lambda x: (x[0] - 1) ** 2, [0.0], budget=100, jit=jit)
    assert result.x == pytest.approx(1)


def test_an_observer_runs():
    ekf = fdi.ekf(fdi.System.linear(0.5, 1, 1), 1, 1)
    residuals = ekf.follow(ekf.begin_one(), np.ones((2, 1)), np.array([[0.0], [1.0]]))[1]
    np.testing.assert_allclose(residuals, 0)


@pytest.mark.slow
def test_identify_runs():
    u = np.random.default_rng(0).normal(size=300)
    y = np.convolve(u, np.r_[0, 0.8 ** np.arange(80)])[:300]
    model = models.identify(u, y, family="linear", effort="quick")
    np.testing.assert_allclose(np.ravel(model.simulate(u))[100:], y[100:], atol=1e-3)
