"""From data to a model, and all that a model answers. One length of record shares programs."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import dlsim, lfilter

import jaxevo as je
from jaxevo import models
from jaxevo.models import plants
from jaxevo.models.identification import api
from jaxevo.models.plants import signals

N = 400


def delayed_plant(u):
    return lfilter([0, 0, 0, 0, 0.2, 0.1], [1, -1.2, 0.5], u)


def coloured(count, seed):
    return lfilter([0.01], [1, -0.9], np.random.default_rng(seed).normal(size=count))


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - b) ** 2))


U, NEW_U = signals.mixed(N, 0, 10), signals.steps(1500, 1)
Y, NEW_Y = delayed_plant(U) + coloured(N, 0), delayed_plant(NEW_U)


@pytest.fixture(scope="module")
def linear():
    log = pd.DataFrame(
        {"time": 2.0 * np.arange(N), "valve": 50 + 10 * U, "pressure": 101_325 + 5 * Y}
    )
    return models.identify(log, inputs="valve", outputs="pressure", family="linear")


def test_dead_time_offset_and_sample_time(linear):
    assert (linear.delays, linear.sample_time, linear.family) == ({"valve": 4}, 2.0, "linear")
    estimate = linear.simulate(50 + 10 * NEW_U)
    assert estimate.shape == NEW_U.shape
    assert abs(estimate[0] - 101_325) < 5
    assert rmse((estimate[30:] - 101_325) / 5, NEW_Y[30:]) < 0.015


def test_a_warm_up_finds_the_initial_state(linear):
    u, y = 50 + 10 * np.append(np.ones(20), -np.ones(60)), None
    y = 101_325 + 5 * delayed_plant((u - 50) / 10)
    blind, warmed = linear.simulate(u[24:]), linear.simulate(u[24:], y[24:34])
    assert rmse(warmed, y[24:]) < 0.15 < rmse(blind, y[24:]) / 5


def test_horizons_give_different_labelled_scores_and_use_no_later_output(linear):
    u, y = 50 + 10 * NEW_U, 101_325 + 5 * (NEW_Y + coloured(1500, 1))
    errors = linear.score(u, y, horizons=[1, 2, 50]).rmse.xs("pressure", level="output")
    assert errors.index.tolist() == ["free run", "1 step ahead", "2 steps ahead", "50 steps ahead"]
    assert errors.iloc[1] == pytest.approx(0.05, rel=0.1)
    assert errors.iloc[2] == pytest.approx(0.05 * np.hypot(1, 0.9), rel=0.1)
    assert errors.iloc[3] == pytest.approx(errors.iloc[0], rel=0.05)
    assert errors.iloc[0] == pytest.approx(rmse(linear.simulate(u, y[:50])[50:], y[50:]))
    changed = np.where(np.arange(1500) >= 100, np.nan, y)
    gaps = np.abs(linear.predict(u, changed, 3) - linear.predict(u, y, 3))
    assert np.flatnonzero(gaps > 1e-9)[0] == 103


def test_stepping_and_the_linearised_model_repeat_the_simulation(linear):
    u = 50 + 10 * NEW_U[:60]
    expected, state, stepped = (
        linear.simulate(u, [101_327.0]),
        linear.initial_state(u, [101_327.0]),
        [],
    )
    for value in u:
        state, y = linear.step(state, value)
        stepped.append(y[0])
    np.testing.assert_allclose(stepped, expected, rtol=1e-13)
    system, rest = linear.linearize(), np.full(300, 50.0)
    response = linear.simulate(np.append(rest, u))
    assert system.dt == 2
    np.testing.assert_allclose(
        dlsim(system, u - 50)[1][:, 0], response[300:] - response[299], atol=1e-8
    )


def test_tables_go_by_name_and_come_back_labelled(linear):
    table = pd.DataFrame(
        {"other": 0.0, "VALVE": 50 + 10 * U, "time": 2.0 * np.arange(N)}, 7 + np.arange(N)
    )
    result = linear.simulate(table)
    pd.testing.assert_series_equal(
        result, pd.Series(linear.simulate(50 + 10 * U), table.index, name="pressure")
    )
    assert list(map(len, linear.simulate([U[:9], U[:20]]))) == [9, 20]
    for wrong, message in (
        (table.assign(time=table.time / 2), "sampled every 1, where 2"),
        (table.drop(columns="VALVE"), "Unknown column 'valve'"),
        (np.zeros((9, 2)), "a column for each of valve"),
    ):
        with pytest.raises(je.UsageError, match=message):
            linear.simulate(wrong)
    with pytest.raises(je.UsageError, match="Unknown column 'pressure'"):
        linear.score(table[["VALVE"]])


def test_a_stored_model_is_whole_and_never_overwritten_or_trusted_when_damaged(linear, tmp_path):
    file = tmp_path / "plant.model"
    linear.save(file)
    loaded = models.load(file)
    assert loaded.describe() == linear.describe()
    assert loaded.produced_by["seed"] == 0
    np.testing.assert_array_equal(loaded.predict(U, Y, 2), linear.predict(U, Y, 2))
    loaded.save(file)
    with pytest.raises(je.UsageError, match="exists"):
        linear.among([]).save(file)
    content = file.read_bytes()
    for damaged, message in (
        (content[:-9], "damaged"),
        (content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (content.replace(b'format_version\\": 1', b'format_version\\": 7'), "version is 7"),
        (b"time,u,y\n" * 9, "not a jaxevo model"),
    ):
        file.write_bytes(damaged)
        with pytest.raises(je.UsageError, match=message):
            models.load(file)


def test_an_exact_linear_plant_gets_a_linear_model_and_a_seed_repeats():
    y = lfilter([0.3], [1, -0.7], U)
    first, second = (models.identify(u, y, effort="quick") for u in (U, U.tolist()))
    assert first.network.describe() == "linear, 1 state"
    assert rmse(first.simulate(U, y[:5]), y) < 1e-5
    np.testing.assert_array_equal(first.weights, second.weights)


@pytest.mark.slow
def test_missing_outputs_and_a_constant_input():
    u, y = np.stack([U, np.full(N, 3.0)], axis=1), np.where(np.arange(N) % 9 == 4, np.nan, Y)
    with pytest.warns(models.DataWarning, match="missing|constant"):
        model = models.identify(u, y, "linear")
    new = np.stack([NEW_U, np.full(1500, 99.0)], axis=1)
    assert rmse(model.simulate(new)[30:], NEW_Y[30:]) < 0.02


@pytest.mark.slow
def test_separate_records_of_a_plant_with_four_inputs_and_coupled_outputs():
    random = np.random.default_rng(0)
    system = (
        [[0.9, 0.08], [-0.1, 0.95]],
        random.normal(size=(2, 4)),
        np.eye(2),
        np.zeros((2, 4)),
        1,
    )
    all_u = [random.normal(size=(length, 4)) for length in (60, 90, 70, 80, 90, 200)]
    all_y = [dlsim(system, u, x0=30 * random.normal(size=2))[1] for u in all_u]
    model = models.identify(all_u[:5], all_y[:5], "linear")
    assert model.network.states == 2
    assert rmse(model.simulate(all_u[5], all_y[5][:10]), all_y[5]) < 1e-3


@pytest.mark.slow
def test_an_integrating_plant_gets_an_integrator():
    def level(u):
        return np.cumsum(lfilter([0, 0.2], [1, -0.8], u))

    noise = 0.05 * np.random.default_rng(0).normal(size=N)
    model = models.identify(U, level(U) + noise, "linear")
    assert "integrator" in model.describe()
    y = 500 + level(NEW_U)
    assert rmse(model.simulate(NEW_U, y[:50]), y) < 0.02 * y.std()


def test_a_decimated_model_answers_at_the_logs_own_rate():
    u, new = (signals.multisine(4 * N, seed, hold=30) for seed in (0, 1))
    y, expected = (lfilter([0.05], [1, -0.95], own) for own in (u, new))
    model = models.identify(u, y, "linear", decimate=4, sample_time=0.1)
    assert model.sample_time == pytest.approx(0.4)
    assert rmse(model.simulate(new, expected[:50])[50:-8], expected[50:-8]) < 0.03 * y.std()


@pytest.mark.parametrize("family", ["auto", "cascade", "dgnn"])
@pytest.mark.slow
def test_a_nonlinear_plant_gets_a_far_better_model_than_the_linear_one(family, tmp_path):
    train, test = (plants.Cubic().log(N, noise=0.02, seed=seed) for seed in (0, 1))
    model = models.identify(train.u, train.y, family, "quick")
    assert family in ("auto", model.family)
    errors = model.score(test).iloc[0]
    assert errors.rmse < 0.2 * errors.linear_rmse
    front = model.front
    assert front.chosen.sum() == 1
    assert front.risk[1:].is_monotonic_decreasing
    assert model.pick(0).family == "linear"

    model.save(tmp_path / "m")
    np.testing.assert_array_equal(models.load(tmp_path / "m").simulate(U), model.simulate(U))
    system, rest = model.linearize(0.5), np.full(200, 0.5)
    change = model.simulate(np.append(rest, rest[:9] + 1e-6)) - model.simulate(
        np.append(rest, rest[:9])
    )
    np.testing.assert_allclose(dlsim(system, np.ones(9))[1][:, 0], change[200:] / 1e-6, atol=1e-3)
    assert len(model.plot(test).axes) == 3
    assert len(model.draw().axes) == 2


@pytest.mark.parametrize("family", ["linear", "recurrent"])
@pytest.mark.slow
def test_ctrl_c_keeps_the_best_model_so_far(family, monkeypatch):
    see, calls = api.Leader.see, []

    def interrupted(self, stage, candidate, work):
        see(self, stage, candidate, work)
        calls.append(candidate.family == family)
        if sum(calls) == 25:
            raise KeyboardInterrupt

    monkeypatch.setattr(api.Leader, "see", interrupted)
    with pytest.warns(models.DataWarning, match="interrupted"):
        model = models.identify(U, Y, effort="quick")
    assert rmse(model.simulate(NEW_U)[30:], NEW_Y[30:]) < 0.1 * NEW_Y.std()
    assert "fitted to them" not in model.describe()


@pytest.mark.parametrize(
    ("u", "y", "settings", "message"),
    [
        (U, Y, {"family": "dlmp"}, "Did you mean 'dmlp'"),
        (U, Y, {"effort": "max"}, "Unknown effort"),
        (U, None, {}, "either u and y"),
        (U, Y[1:], {}, "a row for each sample"),
        ([U, U], [Y], {}, "2 experiments"),
        (U[:20], Y[:20], {}, "at least 30"),
        (U[None], Y[None], {}, "Each row must be a sample"),
        (U, 0 * Y, {}, "output y is constant"),
        (0 * U, Y, {}, "No input varies"),
        (U + 0j, Y, {}, "real numbers"),
        (U, np.where(np.arange(N) == 7, np.inf, Y), {}, "row 7: 'inf' in column y"),
        (np.ones((N, 70)), Y, {}, "at most 64 signals"),
    ],
)
def test_mistakes_are_named_before_any_compilation(u, y, settings, message, compilations):
    with pytest.raises(je.UsageError, match=message):
        models.identify(u, y, **settings)
    assert not compilations
