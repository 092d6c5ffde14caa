"""Evolved models, their equations, and exported code."""

import ctypes
import pickle
import runpy
import shlex
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.base import clone

import jaxevo as je
from jaxevo import models
from jaxevo.models.data.conversion import Conversion
from jaxevo.models.dynamics import Dynamics
from jaxevo.models.equations.networks import NARX, StateSpace
from jaxevo.models.equations.problems import state_space_odds
from jaxevo.models.networks import Ensemble
from jaxevo.models.networks.simulation import Simulator
from jaxevo.models.plants import Cubic
from jaxevo.trees import symbolic
from tests.trees.test_trees import by_recursion, drawn, softer

NAMES = ('pump */ "a"\\', "v_2 [%]??/"), ("p\n$", "x1")
CONVERSION = Conversion(*np.array([[3, 101_325], [0.5, 0.2], [-4, 5e4], [2, 7]]), np.array([2, 0]))


def model_of(network, weights):
    dynamics = Dynamics.bare(network, weights, CONVERSION)
    start = replace(dynamics.start, slope=dynamics.start.slope + 0.1)
    return models.Model(replace(dynamics, start=start), "any", *NAMES, 0.5)


def inputs(count=40, seed=0):
    return (
        CONVERSION.u_mean
        + np.random.default_rng(seed).uniform(-1, 1, (count, 2)) / CONVERSION.u_gain
    )


def narx():
    functions = [
        "+",
        "*",
        "/",
        "sqrt",
        "tanh",
        "log",
        "min",
        je.trees.Function.of(softer).as_stored(),
    ]
    empty = NARX(
        inputs=2, outputs=2, lags=2, nodes=31, gains=20, functions=functions, origin=(-2, 0, 1.5, 0)
    )
    first = ("+", (0.3, ("/", 0, ("+", None, ("*", 1, 1)))), (0.7, ("sqrt", ("+", (-2.0, 4), 7))))
    second = (
        "+",
        (0.4, ("softer", 2, (0.5, 5))),
        ("min", ("tanh", 3), (0.2, ("log", ("+", 6, 5)))),
    )
    return model_of(*empty.holding(empty.grammar.written(first, second)))


def state_space():
    empty = StateSpace(inputs=2, outputs=2, states=2, nodes=15, gains=20)
    trees = ("+", None, ("*", 0, 1)), ("*", 2, 5), (-0.4, 0), ("+", (0.3, 3), None)
    return model_of(*empty.holding(empty.grammar.written(*trees, extras=np.arange(6) / 5 - 0.3)))


def network(kind, **settings):
    made = kind(inputs=2, outputs=2, **settings)
    return lambda: model_of(made, 0.5 * made.random_weights(1)[0])


def average():
    members = narx(), network(models.Linear)()
    return model_of(
        Ensemble.average([m.network for m in members]), np.concatenate([m.weights for m in members])
    )


@pytest.mark.parametrize(
    "make",
    [
        narx,
        state_space,
        average,
        network(models.MLP, activation="logistic"),
        network(models.DMLP, hidden=(3, 2), feedback=True),
        network(models.Recurrent, states=3, integrators=(0, 0.1)),
        network(models.Cascade),
        network(models.DGNN, kinds=(1, 2)),
    ],
)
def test_exported_code_gives_the_models_own_numbers(make, tmp_path):
    make().save(tmp_path / "m.model")
    model, u = models.load(tmp_path / "m.model"), inputs()
    expected = make().simulate(u)
    assert np.isfinite(expected).all()
    model.export(tmp_path / "plant.py")
    code = runpy.run_path(str(tmp_path / "plant.py"))
    assert code["INPUTS"] == list(model.inputs)
    np.testing.assert_allclose(code["simulate"](u), expected, 1e-11)
    state = model.initial_state(u, expected[:5] + 1)
    np.testing.assert_allclose(
        code["simulate"](u, np.append(*state)), model.simulate(u, expected[:5] + 1), 1e-11
    )

    model.export(tmp_path / "2nd plant.c")
    flags = shlex.split("-std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC -o plant.so")
    subprocess.run(["cc", *flags, "2nd plant.c", "-lm"], cwd=tmp_path, check=True)
    library, x, y = (
        ctypes.CDLL(tmp_path / "plant.so"),
        np.zeros(code["STATE_SIZE"]),
        np.zeros_like(expected),
    )
    library.nd_plant_start(x.ctypes, u[0].ctypes)
    for row, result in zip(u, y, strict=True):
        library.nd_plant_step(x.ctypes, row.ctypes, result.ctypes)
    np.testing.assert_allclose(y, expected, 1e-11)


@pytest.mark.parametrize("make", [narx, state_space])
def test_printed_equations_give_the_models_own_numbers(make):
    model = replace(make(), inputs=("q", "p"), outputs=("h", "x1"))
    u, equations = inputs(), model.equations()
    x, y = model.dynamics.simulator.trace(
        np.zeros(model.network.state_size),
        CONVERSION.for_network(model._records(u, 0 * u, None).records[0])[0],
    )
    series = dict(
        zip(
            ["q", "p", "h", "x1", "xx1", "xx2"],
            [*u.T, *CONVERSION.plant_outputs(y).T, *x[1:, :2].T],
            strict=True,
        )
    )
    for k in (10, 25):
        known = {symbol: series[name][k - lag] for symbol, (name, lag) in equations.signals.items()}
        for line, (left, right) in zip(
            equations.text.splitlines(), equations.sympy.items(), strict=True
        ):
            assert float(right.subs(known)) == pytest.approx(known[left], abs=1e-9)
            lookups = {name: lambda k, own=own: sympy.Float(own[k]) for name, own in series.items()}
            printed = sympy.sympify(line.split(" = ")[1], lookups | {"k": sympy.Integer(k)})
            assert float(printed) == pytest.approx(known[left], abs=1e-9)
    assert r"\text{v\_2 [\%]??/}(k)" in make().equations().latex
    assert model.draw().axes


@given(st.integers(0, 2**31))
def test_state_space_models_stay_bounded(seed):
    empty = StateSpace(states=2, nodes=15, gains=40, functions=("+", "*", "sqrt", "tanh"))
    grammar = empty.grammar.replace(odds=state_space_odds(empty, 2))
    x = np.asarray(drawn(je.engine.threefry.as_key(seed), grammar, 1)[0], float)
    network, weights = empty.holding(x)
    u = np.sign(np.sin(np.arange(6000) / 700))[:, None]
    states = Simulator(
        network.clone(gains=40), np.pad(weights, (0, empty.size - len(weights)))
    ).trace(np.zeros(3), u)[0]
    corners = np.array([[0, 0, a, b] for a in (-1, 0, 1) for b in (-1, 0, 1)], float)
    drives = [by_recursion(tree, corners) for tree in symbolic.nested(grammar, x)[1::2]]
    assert np.all(np.abs(states[:, :2]) <= np.abs(drives).max(axis=1) / 0.001 * (1 + 1e-9))


@pytest.mark.slow
def test_the_books_plant_is_recovered_in_its_units(jaxevo):
    log = Cubic().log(500).rename(columns={"u": "valve", "y": "level"})
    log.assign(level=1000 * log.level).to_csv("log.csv", index=False)
    code, text = jaxevo(
        "identify log.csv --inputs valve --outputs level --family narx --effort quick --out m.model"
    )
    assert code == 0
    model = models.load("m.model")
    assert model.equations().text in text
    assert (
        model.equations(8).text
        == "level(k) = level(k-1)/(1.0e-6*level(k-1)**2 + 1) + 1000*valve(k)**3"
    )
    new = Cubic().log(300, seed=1)
    np.testing.assert_allclose(model.simulate(new.u, 1000 * new.y[:5]), 1000 * new.y, atol=1e-5)
    assert len(model.front) > 2
    assert model.linearize([0.0]).A.max() == pytest.approx(1, abs=1e-2)
    assert r"\frac" in jaxevo("show m.model --latex")[1]
    assert jaxevo("export m.model --out plant.py")[0] == 0
    assert runpy.run_path("plant.py")["SAMPLE_TIME"] == 1
    for command, cause in (
        ("export m.model --pick 0 --out plant.py", "plant.py exists"),
        ("export m.model --out plant.f90", "Valid: .c, .py"),
        ("show m.model --pick 0 --latex", "no equations"),
    ):
        assert cause in jaxevo(command)[1]


@pytest.mark.slow
def test_a_long_dead_time_does_not_hide_the_equation():
    u = np.random.default_rng(0).uniform(-1, 1, 600)
    y = lfilter([0] * 12 + [1], [1, -0.6], u**2 + 0.5 * u)
    model = models.identify(u[100:], y[100:], "narx", "quick")
    assert model.equations(6).text == "y(k) = u(k-12)**2 + 0.5*u(k-12) + 0.6*y(k-1)"


@pytest.mark.parametrize("family", ["narx", "state-space"])
@pytest.mark.slow
def test_noisy_coupled_outputs_beat_the_linear_model(family):
    def plant(seed):
        u = np.stack([models.plants.signals.steps(500, seed + i, 8) for i in (0, 9)], axis=1)
        y = np.zeros_like(u)
        for k in range(1, len(u)):
            y[k] = [0.7, 0.5] * y[k - 1] + [u[k - 1, 0] ** 2, u[k - 1, 0] * u[k - 1, 1]]
        return u, y + np.array([101_325, 0])

    (u, y), (new_u, new_y) = plant(0), plant(1)
    y = y + np.random.default_rng(0).normal(0, 0.02, y.shape)
    y[100:103] = np.nan
    with pytest.warns(models.DataWarning, match="missing"):
        scores = models.identify(u, y, family, "quick", functions="+ *").score(new_u, new_y)
    assert np.all(scores.rmse < scores.linear_rmse / 5)


@pytest.mark.slow
def test_the_regressor_finds_a_law_among_idle_columns():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 3, (300, 3)), columns=["mass", "idle", "r"]).assign(
        fixed=2.0
    )
    force = (6.5 * table.mass / table.r**2).rename("force")
    regressor = clone(models.SymbolicRegressor("+ * / tanh", "quick")).fit(table[:200], force[:200])
    assert regressor.equations(6).text == "force = 6.5*mass/r**2"
    copy = pickle.loads(pickle.dumps(regressor))
    np.testing.assert_allclose(copy.predict(table[200:]), force[200:], 1e-9)
    assert regressor.draw().axes

    noisy = regressor.fit(table[:200], force[:200] + random.normal(0, 0.1, 200))
    assert np.std(noisy.predict(table[200:]) - force[200:]) < 0.05
    assert noisy.front_.rmse.is_monotonic_decreasing
    assert noisy.front_.parameters[noisy.point_] <= 3
    assert np.all(noisy.fit(table[:200], np.full(200, 4.0)).predict(table) == 4)
    with pytest.raises(ValueError, match="NaN"):
        regressor.fit(table * np.nan, force)
