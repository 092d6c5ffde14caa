"""Inputs that break tools of this kind."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp
from scipy.optimize import Bounds

import jaxevo as je
from jaxevo.sweeps import plan


def sphere(x):
    return jnp.sum(x**2)


@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1e20, 0), (1, -100)])
def test_units_and_sign_of_the_objective_do_not_matter(scale, offset):
    results = je.sweep(
        problem=lambda x: scale * sphere(x) + offset, dim=3, bounds=(-5, 5), runs=50, epochs=150
    )
    assert np.linalg.norm(results.best_x, axis=1).max() < 0.25


def test_ties_repeat_with_the_seed():
    def flat(x):
        return 0.0

    first, second = (je.sweep(problem=flat, x0=[1, 1], runs=200, epochs=30) for _ in range(2))
    assert first.identical(second)
    assert np.all(first.best_value == 0)


def test_nan_on_half_the_box():
    results = je.sweep(
        problem=lambda x: jnp.sqrt(x[0]) + x[1] ** 2,
        bounds=(-1, 1),
        x0=[0.0, 1],
        runs=30,
        epochs=300,
    )
    assert np.all(results.best_value < 0.1)
    assert np.all((results.invalid > 0) & (results.invalid < results.evaluations))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_no_finite_value_anywhere(bad):
    with pytest.warns(UserWarning, match="3 of 3 runs never saw a finite value"):
        results = je.sweep(
            problem=lambda x: sphere(x) + bad, x0=[1, 1], runs=3, epochs=5, target=1e30
        )
    assert not results.success.any()
    assert results.best_value.isnull().all()
    assert je.summarize(results).never_finite.tolist() == [3]


@pytest.mark.parametrize("pop_size", [1, 2, 3, 7])
def test_tiny_populations_in_one_dimension(pop_size):
    results = je.sweep(pop_size=pop_size, dim=1, sigma=0.2, mutation="gaussian-spherical", runs=50)
    assert results.success.mean() > 0.7
    assert np.all(results.evaluations == pop_size * (results.epochs_run + 1))


def test_the_reported_best_gives_the_reported_value(x64):
    results = je.sweep(problem=sphere, x0=[1, 2], runs=20, epochs=[0, 40])
    assert results.best_value.dtype == results.best_x.dtype == (np.float64 if x64 else np.float32)
    np.testing.assert_allclose(
        (results.best_x**2).sum("coordinate"), results.best_value, 1e-14 if x64 else 1e-6
    )
    assert np.all(results.best_value.sel(epochs=40) < results.best_value.sel(epochs=0))


def test_a_coordinate_a_million_times_smaller():
    scales = np.array([1, 1e-6])
    results = je.sweep(
        problem=lambda x: sphere(x / scales - 0.5),
        bounds=Bounds(-scales, scales),
        runs=20,
        epochs=200,
    )
    assert np.all(results.best_value < 1e-3)


# A GPU's tile has thousands of lanes, each of which would call back.
@jax.default_device("cpu")
@pytest.mark.slow
def test_an_optimum_on_a_bound_and_no_point_outside():
    seen = []

    def slope(x):
        jax.debug.callback(lambda x: seen.append(np.array(x, float)), x)
        return x[0] - x[1]

    # Neither bound is a float32 number, and the nearest ones lie outside.
    results = je.sweep(
        problem=slope, dim=2, bounds=(0.7, 1.1), pop_size=3, sigma=0.3, runs=2, epochs=25
    )
    np.testing.assert_allclose(results.best_x, [[0.7, 1.1]] * 2, rtol=2e-7)
    assert 0.7 <= np.min(seen) < np.max(seen) <= 1.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sigma": -0.1}, "sigma must be at least 0"),
        ({"sigma": [0.1, np.nan]}, "sigma must be finite"),
        ({"sigma": "big"}, "sigma must be a number"),
        ({"algorithm": je.Evolution(sigma=-1)}, "sigma must be at least 0"),
        ({"sigma": je.axis({"a": [1, 2, 3]})}, r"sigma has shape \(3,\)"),
        ({"problem": sphere, "bounds": [(0, 1), (2, 1)]}, "lower bound 2 of coordinate 1 is above"),
        ({"problem": sphere, "bounds": (0, 1)}, "Give dim="),
        ({"problem": sphere, "bounds": (0, None), "dim": 2}, "need a start"),
        ({"problem": sphere, "bounds": [1, 2, 3]}, "bounds must be"),
        ({"problem": sphere, "bounds": (0, 1), "x0": [2]}, "outside its bounds"),
        ({"problem": sphere}, "needs x0="),
        ({"problem": lambda x: x, "x0": [1, 2]}, "must return one real number"),
        ({"problem": lambda x: float(x[0]), "x0": [1]}, "cannot trace"),
        ({"problem": lambda x: x[0] + x[2], "x0": [1, 2]}, "index"),
        ({"dim": 3, "x0": [1, 2]}, "dim has 3, x0 has 2"),
        ({"problem": "shubert", "dim": [2, 3]}, "needs dim=2"),
        ({"problem": "ackley", "fitness": "raw"}, "needs an objective that is maximised"),
        ({"pop_size": 0}, "pop_size must be at least 1"),
        ({"pop_size": 2.5}, "whole number"),
        ({"runs": 0}, "runs must be at least 1"),
        ({"budget": 19}, "less than the 20 evaluations"),
        ({"epochs": 10**9}, "exceed the limit"),
        ({"sigma": []}, "empty list"),
        ({"dim": [2, 2]}, "more than once"),
        ({"algorithm": "ess"}, "Did you mean 'esss'"),
        ({"problem": "sadle"}, "Did you mean 'saddle'"),
        ({"mutation": "Cauchy"}, "Did you mean 'cauchy'"),
        ({"trace": "bset"}, "Did you mean 'best'"),
        ({"popsize": 5}, "Did you mean 'pop_size'"),
        ({"maximize": True}, "no listed algorithm or problem takes it"),
        ({"sigma": 0.1, "cases": [{"sigma": 0.2}]}, "both in cases and outside"),
        ({"runs": 2 * 10**9, "dim": 1000}, r"need 8\.\d TB of memory.*fewer runs"),
        ({"runs": 10**8, "trace": "population"}, "larger stride"),
        ({"pop_size": 10**6, "dim": 10**6, "epochs": 1, "runs": 1}, "the limit is 1,000,000,000"),
        ({"pop_size": 10**5, "dim": 10**4, "epochs": 1, "runs": 1}, "One run needs about"),
        ({"seed": range(1000), "sigma": np.arange(1000)}, "1,000,000 cells"),
    ],
)
def test_mistakes_are_named_before_any_compilation(settings, message, compilations, monkeypatch):
    monkeypatch.setattr(plan, "device_memory", lambda device: 10**10)
    with pytest.raises(je.UsageError, match=message):
        je.sweep(**settings)
    assert not compilations
