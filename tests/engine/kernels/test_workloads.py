"""Networks, trees and observers in the GPU's form, against the CPU's."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je
from jaxevo import fdi, models, trees
from jaxevo.fdi.observers.criteria import DesignProblem
from jaxevo.fdi.observers.observer import Trees
from jaxevo.models.plants import Bioreactor, InductionMotor

RANDOM = np.random.default_rng(0)
U = RANDOM.uniform(-1, 1, (2, 40, 2))
Y = np.where(RANDOM.random((2, 40, 1)) < 0.1, np.nan, RANDOM.normal(size=(2, 40, 1)))


@pytest.fixture
def compare(card, cpu):
    def compare(work, tolerance):
        with cpu():
            expected = jax.device_get(work())
        with card() as kernels:
            found = jax.device_get(work())
        assert kernels
        assert np.isfinite(expected).mean() > 0.5
        np.testing.assert_allclose(found, expected, tolerance, tolerance)

    return compare


@pytest.mark.parametrize(
    "network",
    [
        models.DMLP(inputs=2, hidden=(3, 2)),
        models.MLP(inputs=2, hidden=(3,), feedback=True),
        models.Cascade(inputs=2),
        models.DGNN(inputs=2, kinds=(1, 2)),
        models.Recurrent(inputs=2, states=2, neurons=2),
    ],
    ids=lambda network: type(network).__name__,
)
def test_errors_of_a_population_on_two_records(network, compare):
    weights = 0.7 * network.random_weights(70)
    compare(lambda: models.evaluate(network, weights, list(U), list(Y)), 1e-3)


def test_a_sweep_over_weights_reports_true_errors(card, cpu):
    network = models.DMLP(inputs=2, hidden=(2,))
    problem = models.weight_problem(network, U[0], Y[0])
    with card() as kernels:
        runs = je.sweep("esss", problem, runs=3, pop_size=4, epochs=3, progress=False)
    assert kernels
    with cpu():
        errors = models.evaluate(network, runs.best_x.values, U[0], Y[0])
    np.testing.assert_allclose(runs.best_value, errors, 1e-4)


def population(grammar, count):
    space = trees.TreeSpace.of(grammar)
    return np.asarray(jax.jit(lambda key: space.scatter(key, count, 1.0))(jax.random.key(0)))


@pytest.mark.slow
def test_trees_on_a_table(compare):
    with jax.enable_x64(True):
        grammar = trees.Grammar.of(2, "+ - * / sin max", trees=2, nodes=15)
        x = population(grammar, 30)
        compare(lambda: jax.jit(trees.values)(grammar, x, U[0]), 1e-8)


def trials(plant, start, count):
    system = fdi.System.of_plant(plant)
    return system, fdi.trials(system, plant.usual_input(20), start, (start, start + 0.1), count)


@pytest.mark.parametrize(
    ("plant", "start"), [(Bioreactor(), np.array([0.21, 0.37])), (InductionMotor(), np.zeros(5))]
)
def test_kalman_filters_with_missing_outputs(plant, start, compare):
    system, runs = trials(plant, start, 5)
    y = runs.y.copy()
    y[1, 3:6, 0] = np.nan
    observer = fdi.ekf(system, 1e-4, 1e-2, 1, start)
    compare(lambda: np.concatenate(observer.run(runs.u, y, runs.guess), axis=-1), 1e-8)


def test_a_users_system_follows_its_data(compare):
    coupling = np.array([[0.5, 0.2], [-0.1, 0.7]])

    def step(x, u):
        return (coupling @ jax.nn.softplus(x)).at[0].set(jnp.tanh(x[1]) + u[0])

    observer = fdi.ekf(fdi.System.of(step, lambda x: x[:1], states=2, inputs=2), 0.1, 0.1)

    def estimates():
        found = []
        for value in (0.7, 0.2):
            coupling[1, 1] = value
            found.append(observer.run(U, Y).states)
        assert not np.allclose(*found)
        return np.array(found)

    compare(estimates, 1e-8)


@pytest.mark.slow
def test_evolved_observers_in_a_design_and_alone(compare):
    with jax.enable_x64(True):
        system, runs = trials(Bioreactor(), np.array([0.21, 0.37]), 3)
        observer = fdi.fixed_gain(system, np.zeros((2, 1)), runs.guess[0])
        grammar = trees.Grammar.of(len(observer.variable_names), "+ * tanh", trees=2, nodes=7)
        x = population(grammar, 12)
        problem = DesignProblem.of(observer, runs, grammar, "rms")
        evolved = observer.replace(trees=Trees(grammar, x[0]))
        compare(lambda: jax.jit(DesignProblem.evaluate)(problem, x, 0, None).values, 1e-8)
        compare(lambda: evolved.run(runs.u, runs.y[0]).states, 1e-8)
