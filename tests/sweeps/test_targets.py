"""A sweep counts only the successes that its precision can tell."""

import warnings

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je

SEARCH = {"algorithm": "de", "dim": 2, "bounds": (-5, 5), "runs": 8, "epochs": 150}


def raised(x, offset, sign):
    return sign * (offset + jnp.sum(x**2))


def true_excess(results):
    return (results.best_x.astype(float) ** 2).sum("coordinate")


@pytest.mark.parametrize(
    ("offset", "excess"),
    [(1000, 1e-8), (1000, 1e-4), (1000, 0), (1e6, 0.03), (1e7, 1), (-50, 1e-7)],
)
@pytest.mark.parametrize("sign", [1, -1], ids=["least", "most"])
def test_every_success_reached_the_target(offset, excess, sign):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = je.sweep(
            problem=raised,
            offset=float(offset),
            sign=sign,
            maximize=sign < 0,
            target=sign * (offset + excess),
            **SEARCH,
        )
    assert not (results.success & (true_excess(results) > excess + 1e-13 * abs(offset))).any()
    assert ((results.success_epoch >= 0) == results.success).all()
    assert results.success.all() or "float32" in str(caught[0].message)


@pytest.mark.parametrize(
    "settings",
    [
        {"problem": lambda x: jnp.sum(1 - jnp.cos(x))},
        {"problem": "rastrigin-2d", "shifted": True},
    ],
    ids=["function", "shifted landscape"],
)
@pytest.mark.slow
def test_a_value_that_cancels_to_zero_is_no_success(settings):
    with pytest.warns(UserWarning, match="float32"):
        results = je.sweep(**SEARCH | settings, target=1e-12)
    offsets = results.best_x.astype(float) - results.get("optimum_x", 0)
    assert not (results.success & ((offsets**2).sum("coordinate") > 1e-12)).any()


@pytest.mark.slow
def test_a_single_run_confirms_its_success_too():
    settings = {"dim": 2, "bounds": (-1, 1), "epochs": 150}
    with pytest.warns(UserWarning, match="float32"):
        result = je.run("de", lambda x: jnp.sum(1 - jnp.cos(x)), 0, target=1e-12, **settings).result
    assert result.best_value == 0
    assert not result.success
    assert je.run(
        "de", lambda x: jnp.sum(jnp.floor(4 * x**2)), 0, target=0, **settings
    ).result.success


@pytest.mark.slow
def test_float64_tells_the_same_target():
    with jax.enable_x64(True):
        results = je.sweep(problem=raised, offset=1000.0, sign=1, target=1000 + 1e-8, **SEARCH)
    assert results.success.all()
    assert (true_excess(results) < 1.0001e-8).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("whole", "target"), [(1.0, 9), (10.0, 0.9)])
@pytest.mark.slow
def test_a_count_or_a_share_meets_a_target_that_it_equals(whole, target):
    results = je.sweep(
        "sga",
        lambda bits, whole: jnp.sum(bits) / whole,
        whole=whole,
        x0=np.zeros(9, bool),
        maximize=True,
        target=target,
        runs=4,
        epochs=300,
    )
    assert results.success.all()


def test_a_single_run_does_not_meet_a_target_by_rounding():
    problem = je.problems.from_function(raised, x0=[0.0, 1e-3], offset=1000.0, sign=1)
    run = je.run(je.Evolution(), problem, 0, epochs=0, target=1000 + 1e-8)
    assert run.result.best_value == 1000
    assert not run.result.success
