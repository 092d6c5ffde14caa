"""Every way to fit a network's weights, and the plants that give them data."""

import numpy as np
import optax
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

import jaxevo as je
from jaxevo import models
from jaxevo.models import DMLP, MLP, plants
from jaxevo.models.plants import signals

U = signals.mixed(200, hold=5)
Y = 0.8 * np.tanh(lfilter([0.6, 0.3], [1, -0.5], U))
NETWORK = DMLP(hidden=(1,), order=1)


@pytest.mark.parametrize(
    ("method", "settings", "share"),
    [
        ("hybrid", {}, 1e-9),
        ("levenberg-marquardt", {}, 1e-9),
        ("backprop", {"rate": 0.002}, 0.02),
        ("adaptive-backprop", {}, 0.02),
        ("edbp", {"optimizer": optax.adam(0.03)}, 1e-3),
        ("edbp-online", {"epochs": 30, "rate": 0.05}, 0.02),
        ("esss-fdm", {"sigma": 0.02}, 0.05),
        ("esss-fdm", {"sigma": 0.02, "batch": 25}, 0.1),
        ("stochastic-a", {"epochs": 3000}, 0.05),
    ],
)
@pytest.mark.slow
def test_every_method_learns_a_network_that_fits(method, settings, share):
    trained = models.train(NETWORK, U, Y, method, starts=4, **settings)
    error = np.mean((trained.model.simulate(U) - Y) ** 2)
    assert error < share * np.var(Y)
    assert np.nanmin(trained.errors) == pytest.approx(error, rel=1e-2, abs=1e-9)
    assert len(trained.history) == len(trained.weights) == 4


def test_one_step_of_backpropagation_and_of_marquardt_on_a_line_are_the_closed_forms():
    line, regressors = MLP(hidden=()), np.stack([U, np.ones(200)], axis=1)
    stepped = models.train(line, U, Y, "backprop", weights=[0, 0], epochs=1, rate=0.01)
    np.testing.assert_allclose(stepped.weights[0], 0.01 * Y @ regressors, rtol=1e-4)
    solved = models.train(line, U, Y, "levenberg-marquardt", starts=1, decay=0)
    np.testing.assert_allclose(solved.weights[0], np.linalg.lstsq(regressors, Y)[0], rtol=1e-4)


def test_online_edbp_follows_the_whole_gradient_as_its_rate_vanishes():
    first = NETWORK.random_weights(1)
    settings = {"weights": first, "epochs": 1, "optimizer": optax.sgd(1e-5)}
    online, offline = (
        models.train(NETWORK, U, Y, m, **settings).weights for m in ("edbp-online", "edbp")
    )
    np.testing.assert_allclose(online - first, offline - first, rtol=0.03, atol=3e-6)


def test_series_parallel_training_predicts_from_measured_outputs():
    noise = 0.1 * np.random.default_rng(0).normal(size=200)
    y = lfilter([1], [1, -0.9], 0.2 * U + noise)
    network = MLP(hidden=(), feedback=True)
    model = models.train(network, U, y, "levenberg-marquardt", starts=1, series_parallel=True).model
    gain, pole, offset = model.weights
    assert (gain, pole) == pytest.approx((0.2, 0.9), abs=0.05)
    one, two = (model.predict(U, y, horizon, warmup=0) for horizon in (1, 2))
    np.testing.assert_allclose(one[1:], gain * U[1:] + pole * y[:-1] + offset)
    np.testing.assert_allclose(two[2:], gain * U[2:] + pole * one[1:-1] + offset)
    state, _ = model.step(model.initial_state(U), U[0], measured=y[0])
    assert model.step(state, U[1])[1] == pytest.approx(one[1])


@pytest.mark.slow
def test_weights_can_be_swept_like_any_problem():
    problem = models.weight_problem(NETWORK, U, Y)
    results = je.sweep("esss", problem, selection="tournament", runs=3, epochs=300)
    again = models.evaluate(NETWORK, results.best_x.values, U, Y)
    np.testing.assert_allclose(again, results.best_value, rtol=1e-3)
    assert again.max() < 0.5 * np.var(Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "edpb"}, "Did you mean 'edbp'"),
        ({"method": "edbp", "sigma": 1}, "Unknown setting 'sigma'"),
        ({"weights": np.zeros(3)}, "12 weights"),
        ({"series_parallel": True}, "feedback=True"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(je.UsageError, match=message):
        models.train(NETWORK, U, Y, **settings)


def test_the_difference_equations_are_the_books():
    y, z = np.zeros(203), np.zeros(201)
    for k, (u, before) in enumerate(zip(U, np.append(0, U), strict=False)):
        y3, y2, y1 = y[k : k + 3]
        y[k + 3] = (y1 * y2 * y3 * before * (y3 - 1) + u) / (1 + y2**2 + y3**2)
        z[k + 1] = z[k] / (1 + z[k] ** 2) + u**3
    np.testing.assert_allclose(plants.Narendra().simulate(U)[1], y[3:], atol=1e-12)
    np.testing.assert_allclose(plants.Cubic().simulate(U)[1], z[1:], atol=1e-12)


def test_the_three_tanks_follow_their_differential_equations():
    def flow(coefficient, head):
        return coefficient * 0.5 * np.sign(head) * np.sqrt(2 * 981 * abs(head))

    def slopes(_, h):
        q13, q32 = flow(0.46, h[0] - h[2]), flow(0.45, h[2] - h[1])
        return np.array([45 - q13, 10 + q32 - flow(0.6, h[1]), q13 - q32]) / 154

    y = plants.ThreeTank().simulate(np.tile([45, 10], (100, 1)))[1]
    exact = solve_ivp(slopes, (0, 495), y[0], t_eval=5 * np.arange(100), rtol=1e-9).y.T
    np.testing.assert_allclose(y, exact, atol=1e-3)


def test_control_reaches_its_set_points_and_the_spiral_delays_the_second_tank():
    y = plants.ControlledThreeTank().simulate(np.tile([30, 20], (400, 1)))[1]
    assert y[-1, :2] == pytest.approx([30, 20], abs=0.01)
    for delay in (0, 6):
        y = plants.TwoTank(delay=delay).simulate(np.full((20, 1), 80))[1]
        assert np.argmax(np.abs(y - y[0]) > 1e-9, axis=0).tolist() == [1, 2 + delay]


def test_runs_in_a_batch_have_their_own_parameters_and_noise():
    commands = np.stack([plants.ThreeTank().excitation(50, seed=seed) for seed in range(2)])
    y = plants.ThreeTank(leak1=np.array([0.0, 5.0])).simulate(commands)[1]
    np.testing.assert_allclose(y[1], plants.ThreeTank(leak1=5.0).simulate(commands[1])[1])
    noisy = plants.ThreeTank(leak1=np.array([0.0, 5.0])).simulate(commands, noise=[0, 0.1, 1])[1]
    assert np.std(noisy - y, axis=(0, 1)) == pytest.approx([0, 0.1, 1], rel=0.2)


def test_excitation_signals():
    for make in signals.SIGNALS.values():
        assert [len(make(n)) for n in (1, 7, 1000)] == [1, 7, 1000]
        assert 0.9 < np.abs(make(1000)).max() <= 1
    bits = signals.prbs(127, hold=4)
    assert {bits @ np.roll(bits, lag) for lag in range(1, 127)} == {-1}
    spectrum = np.abs(np.fft.rfft(signals.multisine(200, hold=20)))
    np.testing.assert_allclose(
        spectrum / spectrum[1], np.isin(np.arange(101), range(1, 11)), atol=1e-9
    )
    changes = np.flatnonzero(np.diff(signals.steps(5000)))
    assert set(np.diff(changes)) == set(range(1, 21))
