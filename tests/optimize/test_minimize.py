import jax
import numpy as np
import pytest
from flax import linen
from jax import numpy as jnp
from scipy.optimize import LinearConstraint, NonlinearConstraint, rosen

import jaxevo as je


def rastrigin(x):
    numpy = np if isinstance(x, np.ndarray) else jnp
    return numpy.sum((x - 1.3) ** 2 + 10 - 10 * numpy.cos(2 * np.pi * (x - 1.3)))


def recorded(function, seen, jit):
    def recording(x):
        if jit:
            jax.debug.callback(lambda x: seen.append(np.array(x, float)), x)
        else:
            seen.append(x.copy())
        return function(x)

    return recording


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(
    ("budget", "algorithm"),
    [(1, None), (7, None), (1234, None), (7, "de"), (123, "de"), (50, "salomon")],
)
@pytest.mark.slow
def test_the_budget_is_exact_and_the_bounds_hold(budget, algorithm, jit):
    seen = []
    result = je.minimize(
        recorded(rastrigin, seen, jit),
        dim=2,
        bounds=(-0.7, 1.1),
        budget=budget,
        algorithm=algorithm,
        jit=jit,
    )
    assert result.nfev == budget
    # In compiled code, the rows that salomon leaves unused are computed and dropped.
    assert len(seen) == budget or (jit and algorithm == "salomon")
    assert -0.7 <= np.min(seen) <= np.max(seen) <= 1.1
    assert result.fun == pytest.approx(min(map(rastrigin, seen)), rel=1e-4)
    assert result.fun == pytest.approx(rastrigin(result.x), rel=1e-5)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_units_do_not_matter(scale, jit):
    units, turn = np.array([1, 1e-6]), np.array([[0.8, 0.6], [-0.6, 0.8]])
    result = je.minimize(
        lambda x: scale * abs(turn @ (x / units) - 1.3).sum(),
        bounds=list(zip(-5 * units, 5 * units, strict=True)),
        jit=jit,
    )
    assert result.success
    np.testing.assert_allclose(turn @ (result.x / units), 1.3, atol=1e-3 if jit else 1e-7)


def test_plain_python_gets_float64_and_leaves_jax_alone():
    kinds = set()

    def loss(x, shift):
        kinds.add((type(x), x.dtype, jax.config.jax_enable_x64))
        x -= shift
        return rosen(x)

    first, second = (
        je.minimize(loss, [-1.2, 1, 30], args=(10,), budget=3000, jit=False) for _ in range(2)
    )
    np.testing.assert_allclose(first.x, 11, atol=1e-8)
    np.testing.assert_array_equal(first.x, second.x)
    assert kinds == {(np.ndarray, np.dtype(float), False)}
    with pytest.raises(je.UsageError, match="jit=False"):
        je.minimize(rosen, [1, 2])


def test_an_optimum_on_a_bound_one_dimension_and_maximising():
    result = je.minimize(
        lambda x: x[0] - x[1], bounds=[(-3, 0.5), (2, 2)], maximize=True, budget=200, jit=False
    )
    assert (result.x.tolist(), result.fun) == ([0.5, 2], -1.5)
    assert je.minimize(rastrigin, 4.0, dim=1, bounds=(-5, 5), jit=False).fun < 1e-12


@pytest.mark.slow
def test_bad_values():
    with np.errstate(invalid="ignore"):
        half = je.minimize(
            lambda x: np.sqrt(x[0] - 1) + x[1] ** 2, [-4, 1], bounds=(-5, 5), jit=False
        )
    assert half.fun < 1e-4
    nowhere = je.minimize(lambda x: np.nan, [1, 2], budget=300, jit=False)
    assert (nowhere.success, nowhere.nfev, np.isnan(nowhere.fun)) == (False, 300, True)
    assert "NaN" in nowhere.message
    assert je.minimize(lambda x: 3, [1, 2], budget=300, jit=False).fun == 3


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.slow
def test_constraints_in_each_form(jit):
    constraints = [
        NonlinearConstraint(lambda x: x @ x, -np.inf, 1),
        LinearConstraint([[1, -1]], -np.inf, 5),
        {"type": "ineq", "fun": lambda x: x[0] + 0.6},
        lambda x: x[1] - 9,
    ]
    result = je.minimize(
        lambda x: x[0] + x[1], [3, 3], bounds=(-5, 5), constraints=constraints, jit=jit
    )
    assert (result.success, result.maxcv) == (True, 0)
    np.testing.assert_allclose(result.x, [-0.6, -0.8], atol=1e-5)


@pytest.mark.slow
def test_no_feasible_point_and_targets():
    impossible = je.minimize(rosen, [1, 2], constraints=lambda x: 1 + x @ x, budget=1000, jit=False)
    assert not impossible.success
    assert impossible.maxcv == pytest.approx(1)
    reached, missed = (
        je.minimize(rosen, [3, 2], target=target, budget=1000, jit=False) for target in (1e-3, -1)
    )
    assert (reached.success, missed.success) == (True, False)
    assert reached.nfev < 500


@pytest.mark.slow
def test_a_flax_model_is_a_solution():
    model, inputs = linen.Dense(1), np.random.default_rng(0).normal(size=(20, 2))
    parameters = model.init(jax.random.key(0), inputs)

    def loss(parameters):
        return jnp.mean((model.apply(parameters, inputs)[:, 0] - inputs @ [2, -1] - 3) ** 2)

    found = je.minimize(loss, parameters, budget=300).x
    np.testing.assert_allclose(model.apply(found, np.eye(2))[:, 0], [5, 2], atol=1e-3)
    results = je.sweep("cma-es", loss, x0=parameters, runs=2, budget=2000)
    assert loss(je.problems.flattened(parameters)[1](results.best_x.values[1])) < 1e-6


@pytest.mark.slow
def test_many_coordinates_use_gradients():
    weights = np.geomspace(1, 100, 3000)
    result = je.minimize(lambda x: jnp.sum(weights * (x - 1) ** 2), np.zeros(3000), budget=600)
    assert result.fun < 1e-4
    assert result.njev > 0


def test_ask_and_tell_with_constraints_and_failures():
    optimizer = je.Optimizer(
        "de", pop_size=10, bounds=[(-5, 5)] * 2, constrained=True, maximize=True
    )
    np.testing.assert_array_equal(optimizer.ask(), optimizer.ask())
    with pytest.raises(je.UsageError, match="needs 10 values"):
        optimizer.tell([1, 2], np.zeros(10))
    for _ in range(150):
        x = optimizer.ask()
        optimizer.tell([None if a < -4 else -(a**2) - b**2 for a, b in x], 1 - x)
    np.testing.assert_allclose(optimizer.best_x, 1, atol=0.05)
    assert optimizer.evaluations == 1500
    assert optimizer.best_value == -np.sum(optimizer.best_x**2)
