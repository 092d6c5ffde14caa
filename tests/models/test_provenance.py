"""A model records the backend that trained it."""

from types import SimpleNamespace

import jax
import pytest

from jaxevo import models

LOG = models.plants.Narendra().log(120)
NETWORK = models.DMLP(inputs=1, outputs=1)


@pytest.fixture(autouse=True)
def machine_with_a_gpu(monkeypatch):
    def devices():
        return [jax.config.jax_default_device or SimpleNamespace(platform="gpu")]

    monkeypatch.setattr("jaxevo.models.model.local_devices", devices, raising=False)


@pytest.mark.parametrize(("method", "backend"), [("edbp", "gpu"), ("levenberg-marquardt", "cpu")])
@pytest.mark.slow
def test_training(method, backend):
    training = models.train(NETWORK, LOG.u, LOG.y, method=method, starts=1, epochs=1)
    assert training.model.produced_by["backend"] == backend


@pytest.mark.slow
def test_identification_stays_on_the_cpu():
    assert models.identify(LOG.u, LOG.y, family="linear").produced_by["backend"] == "cpu"
