"""Constraints, arguments, instances, moving landscapes and their measures."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp
from scipy.optimize import minimize_scalar

import jaxevo as je
from jaxevo.engine.contracts import as_arrays
from jaxevo.engine.measures import MEASURES
from jaxevo.problems import landscape


def sphere(x):
    return jnp.sum(x**2)


@pytest.mark.slow
def test_constraints_rank_by_feasibility_whatever_their_scale():
    constraints = [lambda x: 1e-15 * (1 - x[0]), lambda x: jnp.array([x[1] + 2, x[1] - 9])]
    results = je.sweep(
        ["esss", "de", "cma-es"],
        lambda x: 1e15 * sphere(x),
        dim=2,
        bounds=(-5, 5),
        constraints=constraints,
        runs=10,
        budget=6000,
    )
    assert np.all(results.violation == 0)
    assert np.all(results.best_value >= 5e15 * (1 - 1e-6))
    np.testing.assert_allclose(results.best_x - [1, -2], 0, atol=0.1)


def test_an_infeasible_point_is_no_success():
    results = je.sweep(
        "esss",
        sphere,
        x0=[1.0],
        constraints=lambda x: 1 + (x[0] - 2) ** 2,
        target=100,
        runs=3,
        epochs=300,
    )
    assert not results.success.any()
    np.testing.assert_allclose(results.violation, 1, atol=1e-3)
    assert je.summarize(results).infeasible.tolist() == [3]


@pytest.mark.slow
def test_arguments_are_axes_and_numbers_share_a_program(compilations):
    def bowl(x, centre, lift=0.0):
        return sphere(x - centre) + lift

    def terms(x, count):
        return sphere(x) + sum(range(count))

    shared = {"algorithm": "de", "dim": 2, "bounds": (-5, 5), "runs": 2, "budget": 3000}
    je.sweep(problem=bowl, centre=0.0, **shared)
    compilations.clear()
    results = je.sweep(problem=bowl, centre=[1.0, 2.0, -3.0], **shared)
    assert not compilations
    np.testing.assert_allclose(results.best_x - results.centre, 0, atol=1e-2)
    np.testing.assert_allclose(
        je.sweep(problem=terms, count=[3, 4], **shared).best_value.mean("run"), [3, 6], atol=1e-3
    )
    with pytest.raises(je.UsageError, match="both an argument of the objective and a setting"):
        je.sweep(problem=lambda x, sigma=1: sphere(x) / sigma, x0=[1], sigma=0.1)


def test_an_argument_may_not_shadow_a_result():
    with pytest.raises(je.UsageError, match="names a variable of the results"):
        je.sweep(problem=lambda x, success: sphere(x) * success, x0=[1], success=[1.0, 2.0])


@pytest.mark.slow
def test_instances_differ_by_run_and_are_the_same_for_all_algorithms():
    results = je.sweep(
        ["de", "cma-es"],
        "ackley",
        dim=3,
        shifted=True,
        rotated=True,
        runs=12,
        budget=8000,
        early_stop=False,
    )
    np.testing.assert_array_equal(*results.optimum_x)
    assert 20 < abs(results.optimum_x).max() <= 25.6
    np.testing.assert_allclose(results.best_x, results.optimum_x, atol=0.01)
    problem = as_arrays(landscape("schwefel", rotated=True))
    turned = problem.replace(**problem.draw(jax.random.key(0)))
    on_its_axis = turned(2 * turned.rotation, 0, jax.random.key(0)).values
    np.testing.assert_allclose(on_its_axis, 2, atol=1e-5)
    assert abs(turned.rotation).max() < 0.999


def test_noise_is_drawn_anew_for_each_evaluation():
    results = je.sweep(
        problem=lambda x, key: jax.random.normal(key), x0=[0], runs=200, epochs=9, trace="mean"
    )
    assert float(results.trace_mean.var()) == pytest.approx(1 / 20, rel=0.15)


@pytest.mark.slow
def test_changing_bounds_and_constraints_are_followed():
    results = je.sweep(
        "de",
        sphere,
        dim=2,
        bounds=lambda t: [(t / 100, 9), (-9, 9)],
        constraints=lambda x, t: t / 50 - x[1],
        runs=3,
        epochs=100,
        trace=["population", "best_position"],
        stride=10,
    )
    assert np.all(results.trace_population.isel(coordinate=0) >= results.epoch / 100 - 1e-6)
    np.testing.assert_allclose(results.trace_best_position.sel(epoch=100), [[1, 2]] * 3, atol=0.4)
    assert np.all(results.evaluations == 50 + 100 * 100)


@pytest.mark.slow
def test_measures_equal_their_formulas_on_the_whole_populations():
    def hill(x, t):
        return (2 + t // 10) * jnp.exp(-sphere(x - 0.1 * (t // 10)))

    results = je.sweep(
        problem=hill,
        dim=2,
        bounds=(-2, 2),
        maximize=True,
        optimum=lambda t: 0.1 * (t // 10),
        runs=1,
        epochs=39,
        measures=True,
        period=10,
        acceptable=3.5,
        acceptable_distance=0.05,
        trace="population",
    ).isel(run=0)
    x, t = results.trace_population.values.astype(float), np.arange(40)
    top, centre = 2 + t // 10, 0.1 * (t // 10)
    values = top[:, None] * np.exp(-((x - centre[:, None, None]) ** 2).sum(-1))
    best, best_x = values.max(1), x[t, values.argmax(1)]
    distance = np.linalg.norm(best_x - centre[:, None], axis=1)
    average = minimize_scalar(
        lambda c: -np.sum((top * np.exp(-2 * (c - centre) ** 2))[1:]), (0, 0.3)
    ).x
    expected = {
        "online": values.mean(),
        "offline": best.mean(),
        "adaptation": (best / top)[1:].mean(),
        "strict_adaptation": (best / top)[1:].mean() / 2,
        "optimality": best[-1] / 5,
        "closeness": 1 - distance[-1] / np.sqrt(32),
        "tracking_error": distance[1:].mean(),
        "accuracy": (top - best)[9::10].mean(),
        "adaptability": (top - best).mean(),
        "acceptability": np.maximum(3.5 - best, 0)[1:].mean(),
        "acceptability_distance": np.maximum(distance - 0.05, 0)[1:].mean(),
        "averaged_acceptability": np.linalg.norm(best_x - average, axis=1)[1:].mean(),
    }
    assert {name: float(results[name]) for name in MEASURES} == pytest.approx(expected, rel=2e-3)


def test_a_measure_names_what_it_lacks():
    with pytest.raises(je.UsageError, match="needs the setting optimum="):
        je.sweep(problem=sphere, x0=[1], measures="tracking_error")


def test_severity_reproduces_the_book():
    assert je.severity("alternating-peaks", 1, half_period=250) == pytest.approx(
        2.8614e-9, rel=1e-3
    )
    assert je.severity("alternating-peaks", 125, half_period=250) == pytest.approx(
        1.3395e-4, rel=1e-3
    )
    assert je.severity(lambda x, t: x[0] + t, 2, 2, points=[[0], [1]]) == pytest.approx(8 / 13 / 2)


@pytest.mark.parametrize("epoch", [0, 100, 125, 160, 250])
def test_the_optimum_of_the_alternating_peaks(epoch):
    problem, grid = as_arrays(landscape("alternating-peaks")), jnp.linspace(-1, 1, 20_001)[:, None]
    at_optimum = problem(problem.optimum_at(epoch)[None], epoch, None).values[0]
    assert float(at_optimum) == pytest.approx(
        float(problem(grid, epoch, None).values.max()), rel=1e-6
    )


@pytest.mark.slow
def test_moving_peaks_jump_once_a_period():
    assert [je.severity("moving-peaks", t, dim=2, period=5) > 0 for t in (4, 5, 6, 10)] == [
        False,
        True,
        False,
        True,
    ]
    results = je.sweep(
        "esss", "moving-peaks", dim=2, peaks=1, period=200, runs=10, epochs=799, measures=True
    )
    assert 0 < results.accuracy.median() < results.adaptability.median() / 2
