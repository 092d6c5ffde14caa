"""Against measurements by an independent float64 implementation, and against theory."""

import numpy as np
import pytest

import jaxevo as je

pytestmark = pytest.mark.slow

# Mean crossing time and its standard error, with a limit of 3000 epochs.
SADDLE = [
    ({"mutation": "gaussian", "dim": 5, "sigma": 0.1}, 35.356, 0.135),
    ({"mutation": "gaussian", "dim": 5, "sigma": 0.05}, 320.91, 6.38),
    ({"mutation": "gaussian", "dim": 10, "sigma": 0.1, "pop_size": 50}, 30.883, 0.405),
    ({"mutation": "gaussian-normalized", "dim": 2, "sigma": 0.1, "pop_size": 10}, 115.14, 2.08),
    ({"mutation": "gaussian-normalized", "dim": 2, "sigma": 0.05, "pop_size": 10}, 1290.2, 43),
    ({"mutation": "gaussian-spherical", "dim": 5, "sigma": 0.1}, 639.41, 33),
    ({"mutation": "cauchy", "dim": 20, "sigma": 0.05}, 21.654, 0.635),
    ({"mutation": "cauchy-spherical", "dim": 5, "sigma": 0.05}, 230.45, 9.99),
    ({"mutation": "cauchy-spherical", "dim": 5, "sigma": 0.05, "criterion": "mean"}, 71.394, 2.07),
]


def assert_agrees(sample, value, error):
    sample = np.asarray(sample, float)
    assert abs(sample.mean() - value) < 4 * np.hypot(error, sample.std() / np.sqrt(sample.size))


@pytest.mark.parametrize(("settings", "value", "error"), SADDLE)
def test_saddle_crossing_time(settings, value, error):
    assert_agrees(
        je.sweep("esss", "saddle", runs=4000, epochs=3000, **settings).epochs_run, value, error
    )


GN = {"mutation": "gaussian-normalized"}
VARIANTS = [
    ("esss-sva", GN | {"dim": 5, "sigma": 0.05}, 39.025, 0.212),
    ("esss-fdm", GN | {"dim": 5, "sigma": 0.1}, 217.53, 8.68),
    ("esss-dof", GN | {"dim": 2, "sigma": 0.1}, 26.59, 0.309),
    ("esss-dof", GN | {"dim": 2, "sigma": 0.05}, 76.515, 1.46),
    ("esss-dof-star", GN | {"dim": 5, "sigma": 0.05}, 475.19, 22.2),
    ("esss-ip", {"sigma": 0.05}, 59.627, 1.7),
    ("esss-ip", {"sigma": 0.05, "always": True, "impatience_offset": 0}, 29.668, 0.467),
]


@pytest.mark.parametrize(("algorithm", "settings", "value", "error"), VARIANTS)
def test_saddle_crossing_time_of_variants(algorithm, settings, value, error):
    assert_agrees(je.sweep(algorithm, "saddle", runs=600, **settings).epochs_run, value, error)


@pytest.mark.parametrize(
    ("algorithm", "value", "error"), [("cep", 0.69875, 0.0162), ("feps", 0.90125, 0.0105)]
)
def test_table_3_1(algorithm, value, error):
    results = je.sweep(
        algorithm, "narrow-peak", region=(-0.2, 0.2), sigma=0.5, runs=600, epochs=2000
    )
    assert_agrees(results.success, value, error)


def test_tracking_the_circling_peak():
    results = je.sweep(
        "esss-fv",
        "circling-peak",
        sigma=0.8,
        momentum=0.75,
        runs=40,
        epochs=1000,
        measures="tracking_error",
    )
    assert_agrees(results.tracking_error, 0.15872, 0.000731)


def test_symmetry_effect():
    results = je.sweep(problem="symmetry", diagonal=3, mutation="cauchy", runs=2000, epochs=1000)
    assert_agrees(results.epochs_run, 23.685, 0.462)


def test_stationary_variance_tends_to_eq_2_16():
    sigma, width = 0.05, np.sqrt(0.1)
    results = je.sweep(
        problem="gaussian-peak",
        x0=[0, 0],
        pop_size=[20, 2000],
        sigma=sigma,
        runs=20,
        epochs=1200,
        early_stop=False,
        trace="spread",
        stride=10,
    )
    variance = (results.trace_spread.sel(epoch=slice(201, None)) ** 2).mean("epoch")
    assert_agrees(variance.sel(pop_size=20), 0.014306, 4.2e-5)
    limit = sigma**2 / 2 * (1 + np.sqrt(1 + (2 * width / sigma) ** 2))
    assert float(variance.sel(pop_size=2000).mean()) == pytest.approx(limit, rel=0.005)
