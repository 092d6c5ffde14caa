"""A short use of every dependency, which CI also runs on their lowest declared versions."""

from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jaxevo as je
from jaxevo import models

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("command", ["", "sweep", "report", "identify", "simulate", "monitor fit"])
def test_help(jaxevo, command):
    code, text = jaxevo(f"{command} --help")
    assert code == 0
    assert "Usage" in text


def test_a_stored_sweep_and_its_report(jaxevo):
    sweep = "sweep --algorithm esss,de --dim 2 --runs 20 --epochs 50 --trace best --progress"
    assert jaxevo(f"{sweep} --out results")[0] == 0
    assert jaxevo("report results --table table.xlsx --tests tests.tex")[0] == 0
    assert je.load("results").best_value.shape == (2, 20)
    assert "data:image/png" in Path("results/report.html").read_text()


def test_minimize():
    result = je.minimize(lambda x: ((x - 1) ** 2).sum(), dim=2, bounds=(-5, 5), budget=1000)
    np.testing.assert_allclose(result.x, 1, atol=1e-3)


def test_from_a_workbook_to_a_model_and_alarms(jaxevo):
    for command in [
        "plant narendra --samples 400 --noise 0.01 --out log.xlsx",
        "identify log.xlsx --inputs u --outputs y --family linear --out model",
        "simulate model log.xlsx --out simulated.parquet",
        "export model --out model.c",
        "monitor fit log.xlsx --generators linear --out detector",
        "monitor run detector log.xlsx --out alarms.csv --report alarms.html",
    ]:
        code, text = jaxevo(command)
        assert code == 0, text
    assert len(pd.read_parquet("simulated.parquet")) == len(pd.read_csv("alarms.csv")) == 400


def test_a_network_as_a_flax_module_and_under_optax():
    network = models.MLP(hidden=(3,))
    u = np.linspace(-1, 1, 50)
    assert network.apply(network.init(jax.random.key(0), u[:, None]), u[:, None]).shape == (50, 1)
    model = models.train(network, u, 2 * u, method="edbp").model
    assert np.std(model.simulate(u) - 2 * u) < 0.2


def test_a_formula_through_scikit_learn_and_sympy():
    table = np.random.default_rng(0).uniform(1, 2, (100, 2))
    regressor = models.SymbolicRegressor(effort="quick").fit(table, table.prod(axis=1))
    assert regressor.score(table, table.prod(axis=1)) > 0.999
    assert "x0*x1" in str(regressor.equations())
